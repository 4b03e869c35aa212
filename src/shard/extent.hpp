#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "journal/file_id.hpp"
#include "shard/requests.hpp"

namespace weir::shard {

/// Describes stored bytes: one batch at level 0, or else an index page that lists extents of
/// lower levels. A page's ranges span those of everything under it.
struct Extent {
  OffsetRange offsets;
  record::TimestampRange timestamps;
  LogicalTime first_time;
  LogicalTime last_time;
  /// Of the newest batch.
  Timestamp arrival;
  /// The first offset of the earliest transaction that a marker in this extent aborts.
  Offset aborted_from = Offset::max();
  /// The size of all the batches.
  uint64_t bytes = 0;
  journal::Location location;
  /// See `checksum_of`.
  uint32_t checksum = 0;
  uint8_t level = 0;

  [[nodiscard]] bool is_page() const { return level > 0; }
  friend bool operator==(const Extent&, const Extent&) = default;
};

inline record::TimestampRange spanning(const record::TimestampRange& one,
                                       const record::TimestampRange& other) {
  return {std::min(one.least, other.least), std::max(one.greatest, other.greatest)};
}

/// Which extents a search wants.
struct Filter {
  Selection selection;
  Cut cut;
  /// Wants only the markers that abort a transaction which began below this offset.
  std::optional<Offset> aborted_below;

  /// Whether anything in the extent may be wanted.
  [[nodiscard]] bool admits(const Extent& extent) const {
    return extent.offsets.end > selection.offsets.first &&
           extent.offsets.first < selection.offsets.end && extent.first_time <= cut.time &&
           extent.timestamps.overlaps(selection.timestamps) &&
           (!aborted_below || extent.aborted_from < *aborted_below);
  }

  /// Whether every batch in the extent is wanted.
  [[nodiscard]] bool covers(const Extent& extent) const {
    return extent.offsets.first >= selection.offsets.first &&
           extent.offsets.end <= selection.offsets.end && extent.last_time <= cut.time &&
           extent.timestamps.least >= selection.timestamps.least &&
           extent.timestamps.greatest <= selection.timestamps.greatest && !aborted_below;
  }
};

/// Wants the markers below `end` that abort a transaction with a batch in `offsets`.
[[nodiscard]] inline Filter aborts_of(OffsetRange offsets, Offset end) {
  return {.selection = {{offsets.first, end}}, .aborted_below = offsets.end};
}

/// The extent of a page that lists `children`, stored as `page` at `location`.
[[nodiscard]] Extent extent_of_page(std::span<const Extent> children,
                                    const journal::Location& location, ByteView page);

/// Covers a page whole. Of a batch it covers the start, which holds the CRC of the rest.
[[nodiscard]] uint32_t checksum_of(uint8_t level, ByteView bytes);
/// Whether `bytes` are the ones that the extent was made for.
[[nodiscard]] bool is_intact(const Extent& extent, ByteView bytes);

/// The most that `encode_extents` takes for each extent.
constexpr size_t max_encoded_extent_bytes = 128;
/// `to` has room for `max_encoded_extent_bytes` each. Returns the end.
char* encode_extents(std::span<const Extent> extents, char* to);
[[nodiscard]] Bytes encode_extents(std::span<const Extent> extents);
[[nodiscard]] std::optional<std::vector<Extent>> decode_extents(ByteView bytes);

}  // namespace weir::shard
