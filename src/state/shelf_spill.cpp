#include "state/shelf.hpp"

namespace weir::state {

void Shelf::count_copy(const Node& node, int sign) {
  if (node.copied_size == 0) return;
  copied_size_.keys += sign;
  copied_size_.bytes += sign * (int64_t{node.copied_size} - 1);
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
    if (choice == Choice::changed && !node.is_changed) continue;
    if (choice == Choice::unused && node.is_used) {
      node.is_used = false;
      continue;
    }
    DiskCache::Entry& entry = chosen.emplace_back(Bytes(node.key()));
    if (!node.is_changed) continue;
    size_.resident_bytes += node.chain.prune(*readers_).bytes;
    has_copies_ = node.is_on_disk = true;
    node.is_changed = false;
    count_copy(node, -1);
    node.note_copy();
    count_copy(node, 1);
    if (node.chain.has_history()) ++evicted.histories;
    node.chain.encode(entry.chain.emplace());
    bytes += entry.key.size() + entry.chain->size();
  }
  evicted.has_reached_end = at == in_order_.end();
  hand_ = evicted.has_reached_end ? ByteView() : at->item->key();
  if (!chosen.empty() && choice != Choice::changed) {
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
  try {
    commons_.disk.write(place_, chosen);
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    for (const DiskCache::Entry& entry : chosen) {
      if (entry.chain) find(HashedKey(entry.key))->is_changed = true;
    }
    throw;
  }
  const std::scoped_lock lock(mutex_);
  for (const DiskCache::Entry& entry : chosen) {
    if (choice == Choice::changed && entry.chain != "") continue;
    Node* const node = find(HashedKey(entry.key));
    if (node == nullptr || node->is_changed) continue;
    remove(*node);
    ++eviction_count_;
    ++evicted.keys;
  }
  tell_size();
  return evicted;
}

auto Shelf::copy_on_disk() const -> Copy {
  const std::scoped_lock lock(mutex_);
  return {place_.space, place_.lane,        copied_size_.keys, copied_size_.bytes,
          end_,         !disk_end_.empty(), changed_at_};
}

void Shelf::start_from(const Copy& copy) {
  const std::scoped_lock lock(mutex_);
  has_copies_ = true;
  size_ = copied_size_ = {copy.keys, copy.bytes};
  if (copy.has_spilled) {
    disk_end_ = end_ = copy.end;
    return;
  }
  commons_.disk.walk(place_, {.end = copy.end, .has_end = true},
                     [this](ByteView key, const Chain& stored) {
                       const std::optional<ByteView> value = stored.at(Version::max());
                       if (!value) return true;
                       Chain chain;
                       chain.push(Version(), value);
                       insert(HashedKey(key), std::move(chain)).is_changed = false;
                       return true;
                     });
  tell_size();
}

}  // namespace weir::state
