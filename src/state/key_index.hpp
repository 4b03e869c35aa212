#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include "state/ids.hpp"

/// Indexes of pointers to things that have a `key()`.
namespace weir::state {

/// Finds the first item whose hash is like the key's, without reading any item.
struct Guess {
  ByteView key;
};

struct KeyHash {
  using is_transparent = void;

  static ByteView key_of(ByteView key) { return key; }
  static ByteView key_of(Guess guess) { return guess.key; }
  template <typename Item>
  static ByteView key_of(Item* item) {
    return item->key();
  }
  size_t operator()(const auto& item) const { return absl::HashOf(key_of(item)); }
};

struct KeyEquality {
  using is_transparent = void;

  bool operator()(const auto& left, const auto& right) const {
    return KeyHash::key_of(left) == KeyHash::key_of(right);
  }
  bool operator()(const auto& /*item*/, const Guess& /*guess*/) const { return true; }
};

template <typename Item>
using HashIndex = absl::flat_hash_set<Item*, KeyHash, KeyEquality>;

/// An item or a key, with the key's first bytes, which decide most comparisons with no cache miss.
template <typename Keyed>
struct Ranked {
  explicit Ranked(Keyed keyed) : item(keyed) {
    const ByteView key = KeyHash::key_of(item);
    if (key.size() >= sizeof head) {
      head = load_big_endian<uint64_t>(key.data());
      return;
    }
    for (size_t at = 0; at < key.size(); ++at) {
      head |= uint64_t{static_cast<uint8_t>(key[at])} << (56 - 8 * at);
    }
  }

  uint64_t head = 0;
  Keyed item;
};

struct KeyOrder {
  using is_transparent = void;

  bool operator()(const auto& left, const auto& right) const {
    if (left.head != right.head) return left.head < right.head;
    return KeyHash::key_of(left.item) < KeyHash::key_of(right.item);
  }
};

/// Walks a range of an ordered index, which must not change meanwhile.
template <typename Item>
class Walk {
 public:
  using Index = absl::btree_set<Ranked<Item*>, KeyOrder>;

  Walk() = default;
  Walk(const Index& index, KeyRange range, Direction direction)
      : index_(&index), is_forward_(direction == Direction::forward) {
    if (is_forward_) {
      at_ = range.least.empty() ? index.begin() : index.lower_bound(Ranked(range.least));
    } else {
      at_ = range.end ? index.lower_bound(Ranked(*range.end)) : index.end();
    }
  }

  /// Null if there is no more before the far end of `range`.
  [[nodiscard]] Item* peek(KeyRange range) const {
    if (is_forward_) {
      if (at_ == index_->end() || (range.end && at_->item->key() >= *range.end)) return nullptr;
      return at_->item;
    }
    if (at_ == index_->begin()) return nullptr;
    Item* const item = std::prev(at_)->item;
    return item->key() < range.least ? nullptr : item;
  }
  void step() { is_forward_ ? ++at_ : --at_; }

 private:
  const Index* index_ = nullptr;
  Index::const_iterator at_;
  bool is_forward_ = true;
};

template <typename Item>
using OrderedIndex = Walk<Item>::Index;

}  // namespace weir::state
