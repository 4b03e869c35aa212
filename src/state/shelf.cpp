#include "state/shelf.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "base/result.hpp"

namespace weir::state {
namespace {

/// How many keys are dealt with in one hold of a shelf's lock.
constexpr size_t keys_per_turn = 1024;
/// A key's share of the two indexes.
constexpr size_t index_bytes_per_key = 40;

void let_others_in(std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  lock.lock();
}

}  // namespace

Shelf::~Shelf() {
  for (const Ranked<Node*>& entry : in_order_) destroy(entry.item);
}

bool Shelf::get(ByteView key, Version version, Bytes* value) {
  const auto give = [&](const Chain& chain) {
    const std::optional<ByteView> found = chain.at(version);
    if (found && value != nullptr) value->assign(*found);
    return found.has_value();
  };
  {
    const std::scoped_lock lock(mutex_);
    if (is_dropped_at(version)) return false;
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      (*found)->is_used = true;
      return give((*found)->chain);
    }
    if (!may_be_on_disk(key)) return false;
  }
  return give(commons_.disk.get(place_, key));
}

void Shelf::prefetch(std::span<const Bytes> keys) const {
  // Fewer keys stay in the processor's cache by themselves.
  constexpr size_t least_keys = 2048;
  const std::scoped_lock lock(mutex_);
  if (by_key_.size() < least_keys) return;
  // Each pass follows one more pointer, for all keys, so that the loads overlap.
  for (const ByteView key : keys) by_key_.prefetch(key);
  absl::InlinedVector<const Node*, 32> nodes;
  for (const ByteView key : keys) {
    const auto found = by_key_.find(Guess{key});
    if (found == by_key_.end()) continue;
    __builtin_prefetch(nodes.emplace_back(*found));
    __builtin_prefetch(*found + 1);
  }
  for (const Node* node : nodes) node->chain.prefetch();
}

bool Shelf::has_changed_since(Version version, ByteView key) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = by_key_.find(key); found != by_key_.end()) {
      return (*found)->chain.has_changed_since(version);
    }
    if (!may_be_on_disk(key)) return false;
  }
  return commons_.disk.get(place_, key).has_changed_since(version);
}

auto Shelf::insert(ByteView key, Chain chain) -> Node& {
  Node* const node = new (::operator new(sizeof(Node) + key.size())) Node{{}, std::move(chain)};
  node->key_size = key.size();
  node->is_on_disk = !node->chain.is_empty();
  key.copy(reinterpret_cast<char*>(node + 1), key.size());
  by_key_.insert(node);
  if (key >= end_) {
    in_order_.insert(in_order_.end(), Ranked(node));
    assign_successor(end_, key);
  } else {
    in_order_.insert(Ranked(node));
  }
  size_.resident_bytes += size_of(*node);
  return *node;
}

size_t Shelf::size_of(const Node& node) {
  return footprint_of(sizeof node + node.key_size) + index_bytes_per_key + node.chain.size_bytes();
}

void Shelf::remove(Node& node) {
  size_.resident_bytes -= size_of(node);
  by_key_.erase(&node);
  if (in_order_.begin()->item == &node) {
    in_order_.erase(in_order_.begin());
  } else {
    in_order_.erase(Ranked(&node));
  }
  destroy(&node);
  if (by_key_.capacity() > keys_per_turn && by_key_.size() < by_key_.capacity() / 8) {
    by_key_.rehash(0);
  }
}

void Shelf::destroy(Node* node) {
  node->~Node();
  ::operator delete(node);
}

void Shelf::set(ByteView key, std::optional<ByteView> value, Version version) {
  Node* node = nullptr;
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    node = *found;
  } else {
    Chain chain = may_be_on_disk(key) ? commons_.disk.get(place_, key) : Chain();
    if (!value && !chain.at(Version::max())) return;
    node = &insert(key, std::move(chain));
  }
  if (const std::optional<ByteView> before = node->chain.at(Version::max())) {
    --size_.keys;
    size_.bytes -= key.size() + before->size();
  } else if (value) {
    gaps_.fill(key);
  }
  if (value) {
    ++size_.keys;
    size_.bytes += key.size() + value->size();
  }
  size_.resident_bytes += node->chain.push(version, value);
  node->is_changed = true;
  if (node->chain.is_empty() && !node->is_on_disk) return remove(*node);
  if (std::exchange(node->is_held, false)) node->unlink();
  if (node->chain.has_history() && !node->is_linked()) waiting_.push_back(*node);
}

Shelf::Writer::Writer(Shelf& shelf, Version version)
    : shelf_(shelf), version_(version), lock_(shelf.mutex_) {
  WEIR_ASSERT(!shelf.has_changed_since(version));
  shelf.changed_at_.store(version, std::memory_order_relaxed);
  shelf.note_readers();
}

Shelf::Writer::~Writer() { shelf_.tell_size(); }

void Shelf::Writer::set(ByteView key, std::optional<ByteView> value) {
  // Writers collect faster than they make garbage, and reuse its memory while that is in the cache.
  shelf_.prune(4);
  shelf_.set(key, value, version_);
  if (++count_ % keys_per_turn == 0) let_others_in(lock_);
}

void Shelf::tell_size() {
  const size_t told = told_bytes_.load(std::memory_order_relaxed);
  if (size_.resident_bytes == told) return;
  told_bytes_.store(size_.resident_bytes, std::memory_order_relaxed);
  commons_.add_resident(static_cast<ptrdiff_t>(size_.resident_bytes - told));
}

void Shelf::note_readers() {
  if (!commons_.refresh(readers_)) return;
  due_.splice(due_.end(), waiting_);
  for (auto at = held_.begin(); at != held_.end();) {
    if (std::ranges::binary_search(readers_->snapshots, at->first)) {
      ++at;
    } else {
      due_.splice(due_.end(), at->second);
      at = held_.erase(at);
    }
  }
}

void Shelf::prune(size_t most_nodes) {
  for (; most_nodes > 0 && !due_.empty(); --most_nodes) {
    Node& node = due_.front();
    due_.pop_front();
    const Chain::Pruned pruned = node.chain.prune(*readers_);
    size_.resident_bytes += pruned.bytes;
    node.is_held = false;
    if (!node.chain.has_history()) {
      if (node.chain.is_empty() && !node.is_on_disk) remove(node);
    } else if (pruned.awaits_publication) {
      waiting_.push_back(node);
    } else {
      node.is_held = true;
      held_[*pruned.holder].push_back(node);
    }
  }
}

void Shelf::collect() {
  std::unique_lock lock(mutex_);
  note_readers();
  // A writer that brings newer readers is collecting too, and could keep this going for ever.
  for (const auto readers = readers_; !due_.empty() && readers == readers_; let_others_in(lock)) {
    prune(keys_per_turn);
    tell_size();
  }
}

void Shelf::drop(Version version) {
  const std::scoped_lock lock(mutex_);
  changed_at_ = version;
  dropped_at_ = version;
  size_.keys = size_.bytes = 0;
}

void Shelf::clear() {
  if (!disk_end_.empty()) commons_.disk.drop(place_);
  const std::scoped_lock lock(mutex_);
  for (const Ranked<Node*>& entry : in_order_) destroy(entry.item);
  in_order_.clear();
  by_key_ = HashIndex<Node>();
  gaps_.clear();
  disk_end_.clear();
  size_ = {};
  tell_size();
}

Store::Size Shelf::size() const {
  const std::scoped_lock lock(mutex_);
  return size_;
}

std::vector<DiskCache::Entry> Shelf::choose(Choice choice, Evicted& evicted) {
  const std::scoped_lock lock(mutex_);
  note_readers();
  std::vector<DiskCache::Entry> chosen;
  size_t bytes = 0;
  auto at = in_order_.lower_bound(Ranked<ByteView>(hand_));
  for (size_t seen = 0; at != in_order_.end() && seen < keys_per_turn && bytes < mib;
       ++at, ++seen) {
    Node& node = *at->item;
    if (choice == Choice::outdated && !node.is_on_disk) continue;
    if (choice == Choice::unused && std::exchange(node.is_used, false)) continue;
    size_.resident_bytes += node.chain.prune(*readers_).bytes;
    node.is_on_disk = true;
    node.is_changed = false;
    if (node.chain.has_history()) ++evicted.histories;
    DiskCache::Entry& entry = chosen.emplace_back(Bytes(node.key()));
    node.chain.encode(entry.chain);
    bytes += entry.key.size() + entry.chain.size();
  }
  evicted.has_reached_end = at == in_order_.end();
  hand_ = evicted.has_reached_end ? ByteView() : at->item->key();
  if (!chosen.empty()) {
    if (disk_end_.empty() || chosen.front().key < disk_least_) disk_least_ = chosen.front().key;
    if (chosen.back().key >= disk_end_) assign_successor(disk_end_, chosen.back().key);
  }
  tell_size();
  return chosen;
}

auto Shelf::evict(Choice choice) -> Evicted {
  Evicted evicted;
  const std::vector<DiskCache::Entry> chosen = choose(choice, evicted);
  if (chosen.empty()) return evicted;
  commons_.disk.write(place_, chosen);
  const std::scoped_lock lock(mutex_);
  for (const DiskCache::Entry& entry : chosen) {
    Node& node = **by_key_.find(ByteView(entry.key));
    if (node.is_changed) continue;
    remove(node);
    ++evicted.keys;
  }
  tell_size();
  return evicted;
}

}  // namespace weir::state
