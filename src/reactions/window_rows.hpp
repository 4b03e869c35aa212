#pragma once

#include "reactions/processor.hpp"
#include "row_writes/storage.hpp"
#include "tables/reader.hpp"

namespace weir::reactions {

/// The rows that a window stores, each under the number of its arrival, and the triggers that hear
/// of its slides. Failures are raised.
class WindowRows {
 public:
  WindowRows(Processor& processor, const row_plans::Relation& stream, tables::TableHandle table);

  /// A row of the stream in the window's columns, valid until the next call of any kind.
  [[nodiscard]] std::span<rows::Datum> convert(rows::RowView row);

  void insert(std::span<rows::Datum> row, int64_t arrival);
  void erase(int64_t arrival);
  /// Valid until the next call of any kind.
  [[nodiscard]] rows::RowView find(int64_t arrival);

  /// Whether any trigger hears of slides, and needs the rows that they show or that expire.
  [[nodiscard]] bool is_heard() const { return !triggers_.empty(); }
  [[nodiscard]] bool keeps_shown() const { return keeps_shown_; }
  [[nodiscard]] bool keeps_expired() const { return keeps_expired_; }
  /// Call it before a slide's rows are noted.
  void reset();
  void note_shown(int64_t arrival) { note(arrival, shown_); }
  void note_expired(int64_t arrival) { note(arrival, expired_); }
  /// Fires the triggers, with the rows that have been noted.
  void announce();

 private:
  /// Where one of the window's columns comes from, as the stream may have changed since.
  struct Origin {
    std::optional<size_t> column;
    rows::Datum cell;
    /// Null if the types are the same.
    rows::ExpressionPointer converted;
  };

  void note(int64_t arrival, rows::Row& list);

  Processor& processor_;
  const tables::TableHandle table_;
  std::vector<Origin> origins_;
  row_writes::Storage storage_;
  tables::Reader reader_;
  std::vector<tables::TriggerHandle> triggers_;
  bool keeps_shown_ = false;
  bool keeps_expired_ = false;

  rows::Row row_;
  rows::Row old_row_;
  rows::Row shown_;
  rows::Row expired_;
  size_t noted_bytes_ = 0;
};

}  // namespace weir::reactions
