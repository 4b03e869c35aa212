#pragma once

#include "row_plans/machine.hpp"

namespace weir::row_writes {

/// Finds the rows of one table whose columns equal those of a row of another. It compiles at its
/// first use. What it is given must outlive it.
class KeySearch {
 public:
  KeySearch(row_plans::Machine& machine, const tables::Table& searched,
            std::span<const size_t> searched_columns, const tables::Table& given,
            std::span<const size_t> given_columns);

  [[nodiscard]] bool finds_any(rows::RowView given_row);
  /// The rows have every column.
  void find(rows::RowView given_row, const row_plans::RowSink& sink);

 private:
  void run(row_plans::StatementPointer& query, std::string_view list, rows::RowView given_row,
           const row_plans::RowSink& sink);

  row_plans::Machine& machine_;
  const tables::Table& searched_;
  const std::span<const size_t> searched_columns_;
  const tables::Table& given_;
  const std::span<const size_t> given_columns_;
  rows::Row cells_;
  row_plans::StatementPointer any_;
  row_plans::StatementPointer all_;
};

[[nodiscard]] bool has_null(rows::RowView row, std::span<const size_t> columns);

}  // namespace weir::row_writes
