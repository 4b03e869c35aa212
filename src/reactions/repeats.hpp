#pragma once

#include "record/cursor.hpp"
#include "row_plans/relation.hpp"

namespace weir::reactions {

/// The lane in which a stream's triggers and windows keep how far they have got.
[[nodiscard]] state::LaneId home_of(const streams::Stream& stream);

/// Hides resent events from one trigger or window, by the stream's `dedupe`. It keeps a digest of
/// each value that it has seen, in the listener's own space. Not thread-safe.
class Repeats {
 public:
  /// What was seen before the listener's last rewind does not count.
  Repeats(const row_plans::Relation& stream, tables::ObjectId listener, uint32_t rewinds);

  /// These note the event, and say whether it repeats an earlier one. The first is for an event
  /// that is being emitted, and the second for a stored one.
  [[nodiscard]] bool hides(tables::Transaction& transaction, rows::RowView row);
  [[nodiscard]] bool hides(state::Draft& draft, rows::RowView row, const record::Record& record,
                           Timestamp arrival);

  /// Looks at the next `count` digests, and forgets those that can hide nothing after `arrival`.
  void sweep(state::Draft& draft, size_t count, Timestamp arrival);

 private:
  const state::Place place_;
  const uint32_t rewinds_;
  const std::string name_;
  const int64_t window_ms_;
  /// Absent for `_key` and `_value`, and if there is no such column.
  std::optional<size_t> column_;
  duckdb::LogicalType type_;
  Bytes identity_;
  Bytes key_;
  Bytes swept_to_;
};

/// Keeps the resent events that a transaction emits from `reactions`, which are those of the
/// listeners that `repeats` serve.
[[nodiscard]] std::unique_ptr<row_plans::Reactions> without_repeats(
    tables::Transaction& transaction, std::unique_ptr<row_plans::Reactions> reactions,
    std::vector<Repeats> repeats);

}  // namespace weir::reactions
