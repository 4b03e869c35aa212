#pragma once

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_set.h>

#include "state/key_head.hpp"

/// Indexes of pointers to things that have a `key()`.
namespace weir::state {

inline ByteView key_of(ByteView key) { return key; }
template <typename Item>
ByteView key_of(Item* item) {
  return item->key();
}

/// An item or a key, with the key's hash, so that an index can grow without reading any item.
template <typename Keyed>
struct Hashed {
  explicit Hashed(Keyed keyed) : item(keyed), hash(absl::HashOf(key_of(keyed))) {}
  Hashed(Keyed keyed, size_t known) : item(keyed), hash(known) {}

  Keyed item;
  size_t hash;
};
using HashedKey = Hashed<ByteView>;

/// Finds the first item that has this hash, without reading any item.
struct Guess {
  size_t hash;
};

struct KeyHash {
  using is_transparent = void;

  size_t operator()(const auto& hashed) const { return hashed.hash; }
};

struct KeyEquality {
  using is_transparent = void;

  bool operator()(const auto& left, const auto& right) const {
    return left.hash == right.hash && key_of(left.item) == key_of(right.item);
  }
  bool operator()(const auto& left, const Guess& right) const { return left.hash == right.hash; }
};

template <typename Item>
using HashIndex = absl::flat_hash_set<Hashed<Item*>, KeyHash, KeyEquality>;

/// An item or a key, with the key's first bytes, which decide most comparisons with no cache miss.
template <typename Keyed>
struct Ranked {
  explicit Ranked(Keyed keyed) : head(head_of(key_of(keyed))), item(keyed) {}

  KeyHead head;
  Keyed item;
};

struct KeyOrder {
  using is_transparent = void;

  bool operator()(const auto& left, const auto& right) const {
    if (left.head != right.head) return left.head < right.head;
    return key_of(left.item) < key_of(right.item);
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
