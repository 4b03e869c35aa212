#pragma once

#include "row_plans/relation.hpp"
#include "row_writes/conversion.hpp"
#include "row_writes/foreign_keys.hpp"
#include "row_writes/storage.hpp"

namespace weir::row_writes {

/// One statement's changes to a table, with its triggers, generated columns and foreign keys. Rows
/// have every column.
class TableWriter {
 public:
  /// `updated` has the columns that an UPDATE sets. `cause` is given if the changes are the action
  /// of a foreign key.
  TableWriter(row_plans::Machine& machine, const row_plans::Relation& relation,
              tables::Operations operations, std::span<const size_t> updated,
              ForeignKeys* cause = nullptr);

  void begin();
  /// Runs the BEFORE triggers of a new row, and computes its generated columns. False if the row is
  /// to be skipped.
  [[nodiscard]] bool prepare(std::span<rows::Datum> row);
  /// For a prepared row, as `Storage::try_insert`.
  bool insert(std::span<rows::Datum> row, std::span<const size_t> arbiters = {},
              std::span<rows::Datum> in_the_way = {});
  /// These give false if a trigger skipped the row.
  bool update(rows::RowView old_row, std::span<rows::Datum> new_row);
  bool erase(rows::RowView old_row);
  /// Enforces the foreign keys, and then fires the AFTER triggers.
  void end();
  /// Call it after each run, also after one that failed.
  void release() {
    if (own_keys_) own_keys_->release();
  }

  /// Compiles the column's default, which is NULL for a generated one.
  void need_default(size_t column);
  [[nodiscard]] const rows::Datum& default_of(size_t column);

  /// Completes the footprint of the statement. `partition_key` is as in `Footprint::Access`. If the
  /// statement calls routines, the writer then allows for their changing its rows.
  void complete(row_plans::Footprint& footprint, std::vector<const rows::Datum*> partition_key);

  [[nodiscard]] Storage& storage() { return storage_; }

 private:
  void generate(std::span<rows::Datum> row);
  void note(tables::Operation operation, rows::RowView old_row, rows::RowView new_row);

  row_plans::Machine& machine_;
  const tables::TableHandle table_;
  const tables::Operations operations_;
  const std::vector<size_t> updated_;
  Storage storage_;
  std::unique_ptr<row_plans::Reactions> reactions_;
  bool has_before_triggers_ = false;
  /// Null if the table has no part in a foreign key, or another writer is the cause.
  std::unique_ptr<ForeignKeys> own_keys_;
  ForeignKeys* keys_ = nullptr;
  const ForeignKeys::Roles* roles_ = nullptr;
  std::vector<std::pair<size_t, RowFormula>> generated_;
  std::vector<std::optional<RowFormula>> defaults_;
  const rows::Row nulls_;
};

[[nodiscard]] constexpr tables::Operations bit_of(tables::Operation operation) {
  return std::to_underlying(operation);
}

}  // namespace weir::row_writes
