#pragma once

#include "schema/summary.hpp"
#include "sql_streams/coverage.hpp"
#include "sql_streams/slice_reader.hpp"

/// Keeps what inference has found in tier 2, an object to a stream. All calls block.
namespace weir::sql_streams {

/// A batch that was stored no earlier than any that a summary covers. A restore or an adoption
/// takes back all that followed some moment, so while this batch is there, the others are too.
struct Witness {
  PartitionId partition;
  Offset offset;
  LogicalTime time;
  Timestamp arrival;

  void fields(this auto& self, auto& visit) {
    visit(self.partition, self.offset, self.time, self.arrival);
  }
  friend bool operator==(const Witness&, const Witness&) = default;
};

/// What inference has found in some of a stream's records.
struct Findings {
  schema::Summary summary;
  Coverage coverage;
  /// Covered records outside these offsets decode.
  std::map<PartitionId, OffsetSet> suspect;
  /// For the records that were covered when these were last stored.
  std::optional<Witness> witness;
  /// The partitions of those that have been covered since.
  std::set<PartitionId> extended;
};

/// Replaces the stream's object, and yields the new witness. Without one it stores nothing.
[[nodiscard]] Result<std::optional<Witness>> store_findings(const Source& source,
                                                            Findings findings);

/// Nothing if the object is missing, damaged, of another version, made under other limits or
/// configs, or about records that the stream no longer has.
[[nodiscard]] std::optional<Findings> load_findings(const Source& source);

/// Removes the objects of the streams that `is_unwanted` picks.
[[nodiscard]] Status remove_findings(streams::Streams& streams,
                                     const std::function<bool(TenantId, StreamId)>& is_unwanted);

}  // namespace weir::sql_streams
