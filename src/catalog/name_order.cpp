#include "catalog/name_order.hpp"

#include <algorithm>
#include <span>

#include "base/bytes.hpp"

namespace weir::catalog {
namespace {

struct Keyed {
  uint64_t key;
  StreamHandle* stream;
};

/// Eight letters from `position` on, as a number that sorts as they do. No name has a zero byte.
uint64_t letters_at(const std::string& name, size_t position) {
  char letters[sizeof(uint64_t)] = {};
  if (position < name.size()) name.copy(letters, sizeof letters, position);
  return load_big_endian<uint64_t>(letters);
}

/// Sorts by the keys, and where they tie, by the names from `position` on.
void sort_from(std::span<Keyed> streams, size_t position) {
  if (!std::ranges::is_sorted(streams, {}, &Keyed::key))
    std::ranges::sort(streams, {}, &Keyed::key);
  while (!streams.empty()) {
    const uint64_t key = streams.front().key;
    const std::span tied(streams.begin(), std::ranges::find_if(streams, [key](const Keyed& one) {
                           return one.key != key;
                         }));
    streams = streams.subspan(tied.size());
    const bool have_names_ended = position > 0 && key == 0;
    if (tied.size() == 1 || have_names_ended) continue;
    for (Keyed& one : tied) one.key = letters_at((*one.stream)->name, position);
    sort_from(tied, position + sizeof key);
  }
}

}  // namespace

void sort_by_name(std::vector<StreamHandle>& streams) {
  std::vector<Keyed> keyed;
  keyed.reserve(streams.size());
  for (StreamHandle& stream : streams) keyed.push_back({stream->tenant.value, &stream});
  sort_from(keyed, 0);
  std::vector<StreamHandle> sorted;
  sorted.reserve(streams.size());
  for (const Keyed& one : keyed) sorted.push_back(std::move(*one.stream));
  streams = std::move(sorted);
}

}  // namespace weir::catalog
