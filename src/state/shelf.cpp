#include "state/shelf.hpp"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "base/result.hpp"

namespace weir::state {
namespace {

/// A key's share of the two indexes.
constexpr size_t index_bytes_per_key = 56;

void let_others_in(std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  lock.lock();
}

}  // namespace

Shelf::~Shelf() {
  for (const Ranked<Node*>& entry : in_order_) destroy(entry.item);
}

auto Shelf::find(HashedKey key) -> Node* {
  if (key.item >= end_) return nullptr;
  if (is_hashed_) {
    const auto found = by_key_.find(key);
    return found != by_key_.end() ? found->item : nullptr;
  }
  const Ranked ranked(key.item);
  const KeyOrder precedes;
  if (finger_ != in_order_.end() && precedes(*finger_, ranked)) ++finger_;
  if ((finger_ != in_order_.end() && precedes(*finger_, ranked)) ||
      (finger_ != in_order_.begin() && !precedes(*std::prev(finger_), ranked))) {
    finger_ = in_order_.lower_bound(ranked);
  }
  return finger_ != in_order_.end() && !precedes(ranked, *finger_) ? finger_->item : nullptr;
}

void Shelf::count_read() {
  constexpr size_t keys_hashed_per_read = 8;
  if (is_hashed_ || ++read_count_ * keys_hashed_per_read < in_order_.size()) return;
  by_key_.reserve(in_order_.size());
  for (const Ranked<Node*>& entry : in_order_) by_key_.insert(Hashed(entry.item));
  is_hashed_ = true;
}

bool Shelf::get(HashedKey key, Version version, Bytes* value) {
  const auto give = [&](const Chain& chain) {
    const std::optional<ByteView> found = chain.at(version);
    if (found && value != nullptr) value->assign(*found);
    return found.has_value();
  };
  std::unique_lock lock(mutex_);
  if (is_dropped_at(version) || key.item >= end_) return false;
  count_read();
  if (Node* const node = find(key)) {
    node->is_used = true;
    return give(node->chain);
  }
  if (!may_be_on_disk(key.item)) return false;
  const uint64_t evictions_before = eviction_count_;
  lock.unlock();
  Chain chain = commons_.disk.get(place_, key.item);
  const bool has_value = give(chain);
  // A writer mostly goes on to set what it has read, and then need not ask the disk again.
  if (version != Version::max() || commons_.is_far_over_limit()) return has_value;
  lock.lock();
  if (eviction_count_ == evictions_before && !is_dropped_at(version) && find(key) == nullptr) {
    insert(key, std::move(chain)).is_changed = false;
    tell_size();
  }
  return has_value;
}

void Shelf::prefetch(std::span<const ByteView> keys) const {
  // Fewer keys stay in the processor's cache by themselves.
  constexpr size_t least_keys = 2048;
  const std::scoped_lock lock(mutex_);
  if (by_key_.size() < least_keys) return;
  // Each pass follows one more pointer, for all keys, so that the loads overlap.
  absl::InlinedVector<Guess, 32> guesses;
  for (const ByteView key : keys)
    by_key_.prefetch(guesses.emplace_back(Guess{HashedKey(key).hash}));
  absl::InlinedVector<const Node*, 32> nodes;
  for (const Guess guess : guesses) {
    const auto found = by_key_.find(guess);
    if (found == by_key_.end()) continue;
    __builtin_prefetch(nodes.emplace_back(found->item));
    __builtin_prefetch(found->item + 1);
  }
  for (const Node* node : nodes) node->chain.prefetch();
}

bool Shelf::has_changed_since(Version version, HashedKey key) {
  {
    const std::scoped_lock lock(mutex_);
    if (const Node* const node = find(key)) return node->chain.has_changed_since(version);
    if (!may_be_on_disk(key.item)) return false;
  }
  return commons_.disk.get(place_, key.item).has_changed_since(version);
}

auto Shelf::insert(HashedKey hashed, Chain chain) -> Node& {
  const ByteView key = hashed.item;
  Node* const node = new (::operator new(sizeof(Node) + key.size())) Node{{}, std::move(chain)};
  node->key_size = key.size();
  node->is_on_disk = !node->chain.is_empty();
  node->note_copy();
  key.copy(reinterpret_cast<char*>(node + 1), key.size());
  if (is_hashed_) by_key_.insert(Hashed(node, hashed.hash));
  if (key >= end_) {
    finger_ = in_order_.end();
    assign_successor(end_, key);
  }
  finger_ = in_order_.insert(finger_, Ranked(node));
  size_.resident_bytes += size_of(*node);
  return *node;
}

size_t Shelf::size_of(const Node& node) {
  return footprint_of(sizeof node + node.key_size) + index_bytes_per_key + node.chain.size_bytes();
}

void Shelf::remove(Node& node) {
  size_.resident_bytes -= size_of(node);
  if (is_hashed_) by_key_.erase(HashedKey(node.key()));
  // Keys often go in order too.
  if (in_order_.begin()->item == &node) finger_ = in_order_.begin();
  if (finger_ == in_order_.end() || finger_->item != &node) finger_ = in_order_.find(Ranked(&node));
  finger_ = in_order_.erase(finger_);
  destroy(&node);
  if (by_key_.capacity() > keys_per_turn && by_key_.size() < by_key_.capacity() / 8) {
    by_key_.rehash(0);
  }
}

void Shelf::destroy(Node* node) {
  node->~Node();
  ::operator delete(node);
}

void Shelf::set(HashedKey hashed, std::optional<ByteView> value, Version version) {
  const ByteView key = hashed.item;
  Node* node = find(hashed);
  if (node == nullptr) {
    Chain chain = may_be_on_disk(key) ? commons_.disk.get(place_, key) : Chain();
    if (!value && !chain.at(Version::max())) return;
    node = &insert(hashed, std::move(chain));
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
  if (node->is_held) node->unlink();
  node->is_held = false;
  if (node->chain.has_history() && !node->is_linked()) waiting_.push_back(*node);
}

Shelf::Writer::Writer(Shelf& shelf, Version version)
    : shelf_(shelf), version_(version), lock_(shelf.mutex_) {
  WEIR_ASSERT(!shelf.has_changed_since(version));
  shelf.changed_at_.store(version, std::memory_order_relaxed);
  shelf.note_readers();
}

Shelf::Writer::~Writer() { shelf_.tell_size(); }

void Shelf::Writer::set(HashedKey key, std::optional<ByteView> value) {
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
  if (has_copies_) commons_.disk.drop(place_);
  const std::scoped_lock lock(mutex_);
  for (const Ranked<Node*>& entry : in_order_) destroy(entry.item);
  in_order_.clear();
  finger_ = in_order_.end();
  by_key_ = HashIndex<Node>();
  gaps_.clear();
  disk_end_.clear();
  size_ = copied_size_ = {};
  tell_size();
}

Store::Size Shelf::size() const {
  const std::scoped_lock lock(mutex_);
  return size_;
}

}  // namespace weir::state
