#pragma once

#include "row_plans/machine.hpp"

namespace weir::row_writes {

/// Changes a table's rows with their index entries, and publishes the changes. It enforces NOT
/// NULL, CHECK and uniqueness, but no foreign key, and fires no trigger. Rows have every column. A
/// hidden key that is NULL is given a value.
class Storage {
 public:
  Storage(row_plans::Machine& machine, tables::TableHandle table);
  ~Storage();

  void insert(std::span<rows::Datum> row);
  /// `old_row` is as it is stored.
  void update(rows::RowView old_row, rows::RowView new_row);
  void erase(rows::RowView old_row);

  /// For a new definition: these go through all the rows that the table has, and raise what they
  /// violate. Each number is a place in the definition's list.
  void build_index(size_t index);
  void check_rows();
  void check_foreign_key(size_t foreign_key);
  void publish_rows();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::row_writes
