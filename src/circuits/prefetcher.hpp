#pragma once

#include <array>

#include "state/draft.hpp"

namespace weir::circuits {

/// Has the keys of some items fetched into the processor's cache, a few dozen at a time, as a loop
/// goes through them.
template <typename Item, typename KeyOf>
class Prefetcher {
 public:
  Prefetcher(state::Draft& draft, state::Place place, std::span<const Item> items, KeyOf key_of)
      : draft_(draft), place_(place), rest_(items), key_of_(key_of) {}

  /// `item` is one of them, and no earlier than the last.
  void reach(const Item& item) {
    if (&item < rest_.data()) return;
    rest_ = rest_.subspan(&item - rest_.data());
    std::array<ByteView, 32> keys;
    const size_t count = std::min(rest_.size(), keys.size());
    // One look-up has nothing to overlap with.
    if (count == 1) return;
    std::ranges::transform(rest_.first(count), keys.begin(), key_of_);
    draft_.prefetch(place_, std::span(keys).first(count));
    rest_ = rest_.subspan(count);
  }

 private:
  state::Draft& draft_;
  const state::Place place_;
  std::span<const Item> rest_;
  KeyOf key_of_;
};

}  // namespace weir::circuits
