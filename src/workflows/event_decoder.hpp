#pragma once

#include <map>

#include "record/cursor.hpp"
#include "row_plans/relation.hpp"

namespace weir::workflows {

/// Records as rows of their stream.
struct DecodedEvents {
  size_t width = 0;
  rows::Row cells;
  /// By place, those that do not decode. Their rows are NULL.
  std::map<size_t, sql::Failure> faults;

  [[nodiscard]] rows::RowView row(size_t place) const {
    return rows::RowView(cells).subspan(place * width, width);
  }
};

/// Raises if a stream's records cannot be given to triggers and windows.
void check_watchable(const streams::Stream& stream);

/// Decodes records in bulk. Not thread-safe.
class EventDecoder {
 public:
  /// If it cannot decode the stream at all, every record has that as its fault.
  EventDecoder(tables::Database& database, const row_plans::Relation& stream);
  ~EventDecoder();

  /// The result lasts until the next call.
  [[nodiscard]] const DecodedEvents& decode(std::span<const record::Record> records);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::workflows
