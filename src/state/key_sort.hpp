#pragma once

#include <boost/sort/pdqsort/pdqsort.hpp>

#include "state/key_head.hpp"

namespace weir::state {

template <typename Item>
using Headed = std::pair<KeyHead, Item>;

/// Sorts by the heads, which needs no look at a key. Where they tie it puts the next bytes in their
/// place and goes on, so afterwards they mean nothing.
template <typename Item, typename KeyOf>
void sort_by_key(std::span<Headed<Item>> items, const KeyOf& key_of, size_t known_bytes = 0) {
  constexpr size_t least_count = 8;
  constexpr size_t max_known_bytes = 128;
  if (items.size() < least_count || known_bytes == max_known_bytes) {
    std::ranges::sort(items, [&](const Headed<Item>& left, const Headed<Item>& right) {
      if (left.first != right.first) return left.first < right.first;
      return key_of(left.second) < key_of(right.second);
    });
    return;
  }
  boost::sort::pdqsort_branchless(
      items.begin(), items.end(),
      [](const Headed<Item>& left, const Headed<Item>& right) { return left.first < right.first; });
  known_bytes += sizeof(KeyHead);
  for (auto first = items.begin(), end = first; first != items.end(); first = end) {
    end = std::ranges::find_if(first, items.end(),
                               [&](const auto& item) { return item.first != first->first; });
    if (end - first == 1) continue;
    bool has_more = false;
    for (auto& [head, item] : std::span(first, end)) {
      const ByteView key = key_of(item);
      has_more |= key.size() > known_bytes;
      // Keys that have ended differ at most in how many zeros they end with.
      head = head_of(key.substr(std::min(known_bytes, key.size())));
    }
    if (has_more) {
      sort_by_key(std::span(first, end), key_of, known_bytes);
    } else {
      const auto size_of = [&](const Headed<Item>& item) { return key_of(item.second).size(); };
      if (!std::ranges::is_sorted(first, end, {}, size_of))
        std::ranges::sort(first, end, {}, size_of);
    }
  }
}

}  // namespace weir::state
