#pragma once

#include <span>
#include <vector>

#include "shard/extent.hpp"

namespace weir::shard {

/// Roughly the size of the batches from `offset` on.
[[nodiscard]] uint64_t bytes_from(std::span<const Extent> extents, Offset offset);

/// A partition's offset and time index: an append-only tree of which only the right edge is in
/// memory. Whenever the last `page_extents` extents are of one level, they are written to the
/// journal as a page, and one extent of the next level takes their place. So memory grows with the
/// logarithm of history, and an index travels to tier 2 inside the files that it describes.
///
/// The rewriter *freezes* the extents that are in memory, which keeps them out of later pages, so
/// that it can replace them while appends go on.
class ExtentMap {
 public:
  static constexpr size_t page_extents = 32;
  static constexpr size_t max_page_bytes = page_extents * max_encoded_extent_bytes;

  ExtentMap() = default;
  ExtentMap(std::vector<Extent> resident, size_t frozen_count);

  /// In offset order, the frozen ones first. Among the others, levels never rise.
  [[nodiscard]] std::span<const Extent> resident() const { return resident_; }
  [[nodiscard]] size_t frozen_count() const { return frozen_count_; }

  /// How many pages will be due, one after another, once a batch is added.
  [[nodiscard]] size_t pages_due_after_add() const;
  void add(const Extent& batch);

  /// The extents that belong in the next page, or none if no page is due.
  [[nodiscard]] std::span<const Extent> due_page() const;
  /// Replaces them with the page, now stored as `page` at `location`.
  void fold(const journal::Location& location, ByteView page);

  /// Forgets the extents that lie wholly below `start`.
  void trim(Offset start);
  void freeze();
  void replace_frozen(std::span<const Extent> extents);

  /// The extents that the filter admits, up to the first with which they surely pass `max_bytes`.
  [[nodiscard]] std::vector<Extent> select(const Filter& filter, size_t max_bytes) const;
  [[nodiscard]] uint64_t bytes_from(Offset offset) const {
    return shard::bytes_from(resident_, offset);
  }

 private:
  void count_last_level();

  std::vector<Extent> resident_;
  uint32_t frozen_count_ = 0;
  /// The level of the last extent that is not frozen, and how many have it. Kept here so that an
  /// append to one of thousands of partitions need not read a list that has left the processor's
  /// cache.
  uint8_t last_level_ = 0;
  uint32_t last_level_count_ = 0;
};

}  // namespace weir::shard
