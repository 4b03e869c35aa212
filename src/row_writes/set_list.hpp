#pragma once

#include "row_writes/table_writer.hpp"
#include "row_writes/write_tree.hpp"

namespace weir::row_writes {

/// The SET of an UPDATE or of ON CONFLICT, whose values some query computes.
class SetList {
 public:
  /// Moves the expressions to the end of that query's select list.
  SetList(const row_plans::Relation& relation, std::vector<SetItem>& items,
          Expressions& select_list);

  [[nodiscard]] std::span<const size_t> columns() const { return columns_; }

  /// Call both before `apply`, with the compiled query.
  void convert_from(row_plans::Machine& machine, const row_plans::Statement& query);
  void need_defaults(TableWriter& writer) const;

  /// `selected` is a row of the query. `row` starts as the old row.
  void apply(rows::RowView selected, TableWriter& writer, std::span<rows::Datum> row) const {
    for (const Item& item : items_) {
      row[item.column] =
          item.source ? item.conversion(selected[*item.source]) : writer.default_of(item.column);
    }
  }

 private:
  struct Item {
    size_t column = 0;
    /// In the select list. Absent for DEFAULT.
    std::optional<size_t> source;
    Conversion conversion;
    /// Set if the value is a string literal.
    rows::Datum literal;
  };

  tables::TableHandle table_;
  std::vector<size_t> columns_;
  std::vector<Item> items_;
};

/// Raises unless the query has this many columns, as a `*` in place of a value would make more.
void check_width(const row_plans::Statement& query, size_t width);

}  // namespace weir::row_writes
