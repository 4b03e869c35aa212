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
  void erase_all();

  /// If a row is in the way in one of the `arbiters`, which are places among the indexes in rising
  /// order, it gives that row and false, and changes nothing.
  [[nodiscard]] bool try_insert(std::span<rows::Datum> row, std::span<const size_t> arbiters,
                                std::span<rows::Datum> in_the_way);
  /// Bytes that tell the row from all others. Valid until the next call.
  [[nodiscard]] ByteView identity_of(rows::RowView row);

  /// For when other statements can change the table between reading a row and writing it. From then
  /// on, `update` and `erase` make sure of `old_row` as `check_unchanged` does.
  void distrust_old_rows();
  /// Raises 27000 unless the row is stored as it is given. `action` is `updated` or `deleted`.
  void check_unchanged(rows::RowView old_row, std::string_view action);
  /// For rows that are only being stored again.
  void hide_from_views();

  /// Of the table's checks and indexes.
  [[nodiscard]] const row_plans::Footprint& footprint() const;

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
