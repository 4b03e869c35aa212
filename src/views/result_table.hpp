#pragma once

#include "row_writes/storage.hpp"
#include "tables/row_format.hpp"
#include "views/changes.hpp"

namespace weir::views {

/// Applies a view's changes to its table and indexes. Failures are raised. Not thread-safe.
class ResultTable {
 public:
  ResultTable(row_plans::Machine& machine, const View& view, const tables::Table& table);

  void apply(Changes changes);
  /// For a bag: how many rows equal this one.
  [[nodiscard]] int64_t count_copies(rows::RowView row);

 private:
  void apply_to_key(Changes changes);
  void apply_to_bag(const Change& change);
  /// Starts to read the rows that equal `row`, from the last.
  void open_copies(rows::RowView row);

  const View::Form form_;
  const tables::TableHandle table_;
  state::Draft& draft_;
  ChangeForm changes_;
  row_writes::Storage storage_;
  rows::Row old_row_;
  rows::Row new_row_;
  const tables::RowFormat format_{*table_};
  state::Cursor cursor_;
  Bytes prefix_;
};

/// The table for a view whose columns and form are known. `key` is that of a keyed one.
[[nodiscard]] tables::Table table_for(const View& view, const tables::Named& name,
                                      std::span<const size_t> key);

}  // namespace weir::views
