#include "shard/extent.hpp"

#include "base/varint.hpp"

namespace weir::shard {
namespace {

/// Lists each stored member with the value that it is likely to be near; only the difference is
/// stored. A member is listed before any that is measured from it.
template <typename MaybeConstExtent, typename Visit>
[[gnu::always_inline]] inline void for_each_member(MaybeConstExtent& extent, const Extent& previous,
                                                   Visit visit) {
  visit(extent.level, previous.level);
  visit(extent.offsets.first.value, previous.offsets.end.value);
  visit(extent.offsets.end.value, extent.offsets.first.value);
  visit(extent.timestamps.least.value, previous.timestamps.least.value);
  visit(extent.timestamps.greatest.value, extent.timestamps.least.value);
  visit(extent.first_time.value, previous.last_time.value);
  visit(extent.last_time.value, extent.first_time.value);
  visit(extent.arrival.value, previous.arrival.value);
  visit(extent.aborted_from.value, previous.aborted_from.value);
  visit(extent.location.file.shard.value, previous.location.file.shard.value);
  visit(extent.location.file.number, previous.location.file.number);
  visit(extent.location.position, previous.location.position);
  visit(extent.location.length, previous.location.length);
  visit(extent.bytes, extent.location.length);
  visit(extent.checksum, 0);
}

const Extent before_first{.offsets = {Offset(0), Offset(0)},
                          .timestamps = {Timestamp(0), Timestamp(0)}};

}  // namespace

Extent extent_of_page(std::span<const Extent> children, const journal::Location& location,
                      ByteView page) {
  Extent parent = children.front();
  for (const Extent& child : children.subspan(1)) {
    parent.offsets.end = child.offsets.end;
    parent.timestamps = spanning(parent.timestamps, child.timestamps);
    parent.last_time = child.last_time;
    parent.arrival = std::max(parent.arrival, child.arrival);
    parent.aborted_from = std::min(parent.aborted_from, child.aborted_from);
    parent.bytes += child.bytes;
    parent.level = std::max(parent.level, child.level);
  }
  parent.location = location;
  parent.checksum = checksum_of(++parent.level, page);
  return parent;
}

uint32_t checksum_of(uint8_t level, ByteView bytes) {
  return crc32c(level > 0 ? bytes : bytes.substr(0, record::layout::attributes));
}

bool is_intact(const Extent& extent, ByteView bytes) {
  return checksum_of(extent.level, bytes) == extent.checksum &&
         (extent.is_page() || record::Batch(bytes).checksum_holds());
}

char* encode_extents(std::span<const Extent> extents, char* to) {
  const Extent* previous = &before_first;
  for (const Extent& extent : extents) {
    for_each_member(extent, *previous, [&to](uint64_t member, uint64_t near) {
      to = put_varint(to, zigzag(static_cast<int64_t>(member - near)));
    });
    previous = &extent;
  }
  return to;
}

Bytes encode_extents(std::span<const Extent> extents) {
  Bytes bytes;
  bytes.resize_and_overwrite(extents.size() * max_encoded_extent_bytes,
                             [&](char* to, size_t) { return encode_extents(extents, to) - to; });
  return bytes;
}

std::optional<std::vector<Extent>> decode_extents(ByteView bytes) {
  constexpr size_t usual_count = 32;
  constexpr size_t least_encoded_extent_bytes = 15;
  std::vector<Extent> extents;
  extents.reserve(std::min(usual_count, bytes.size() / least_encoded_extent_bytes));
  const char* next = bytes.data();
  const char* const end = next + bytes.size();
  bool whole = true;
  while (whole && next != end) {
    Extent extent;
    for_each_member(extent, extents.empty() ? before_first : extents.back(),
                    [&]<typename Integer>(Integer& member, uint64_t near) {
                      uint64_t difference = 0;
                      whole = get_varint(next, end, difference) && whole;
                      member = static_cast<Integer>(near + unzigzag(difference));
                    });
    extents.push_back(extent);
  }
  if (!whole) return std::nullopt;
  return extents;
}

}  // namespace weir::shard
