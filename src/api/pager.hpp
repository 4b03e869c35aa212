#pragma once

#include "api/problem.hpp"
#include "record/compression.hpp"
#include "record/cursor.hpp"
#include "streams/streams.hpp"

namespace weir::api {

/// A reader's place in a stream, which a cursor spells. It reads committed records in the order of
/// each partition, so a partition ends at its first open transaction. Its calls block.
class Pager {
 public:
  /// So that a cursor fits in a request's headers.
  static constexpr int32_t max_partitions = 1'024;

  /// The pager has moved past the record. False stops the reading.
  using Visit = std::function<bool(PartitionId, const record::Record&)>;

  /// Reads every partition, or `only` one.
  Pager(streams::Streams& streams, const Caller& caller, streams::StreamHandle stream,
        std::optional<PartitionId> only);

  /// Call one of these two first. A position is what `weir consume --from` takes.
  [[nodiscard]] Answer<void> start_at(std::string_view position);
  [[nodiscard]] Answer<void> resume(std::string_view cursor);
  /// Leaves out the position's record and all after it.
  [[nodiscard]] Answer<void> end_at(std::string_view position);
  /// Moves the ends up to what is committed now, and takes in new partitions.
  [[nodiscard]] Answer<void> refresh();

  /// Visits up to `limit` records, shared among the partitions, and says how many.
  [[nodiscard]] Answer<uint64_t> read(uint64_t limit, const Visit& visit);
  [[nodiscard]] bool has_more() const;
  /// Calls `ready` once `refresh` would find more, or fail.
  [[nodiscard]] Pin watch(Job ready) const;

  void append_cursor(std::string& to) const;

 private:
  struct Lane {
    PartitionId partition;
    Offset first;
    Offset next;
    Offset end;

    [[nodiscard]] bool has_more() const { return next < end; }
  };

  [[nodiscard]] streams::PartitionRef where(const Lane& lane) const {
    return {stream_.get(), lane.partition};
  }
  [[nodiscard]] Answer<void> begin();
  [[nodiscard]] Answer<Offset> locate(const Lane& lane, std::string_view position);
  [[nodiscard]] Answer<Offset> count_back(const Lane& lane, int64_t count);
  /// Visits until the lane ends, or `visit` stops it.
  [[nodiscard]] Answer<void> scan(Lane& lane, uint64_t expected_count, const Visit& visit);

  streams::Streams& streams_;
  const Caller caller_;
  streams::StreamHandle stream_;
  std::optional<PartitionId> only_;
  std::vector<Lane> lanes_;
  record::Decompressor decompressor_;
};

}  // namespace weir::api
