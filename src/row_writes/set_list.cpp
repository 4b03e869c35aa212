#include "row_writes/set_list.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "row_writes/violations.hpp"
#include "rows/vectors.hpp"

namespace weir::row_writes {

SetList::SetList(const row_plans::Relation& relation, std::vector<SetItem>& items,
                 Expressions& select_list)
    : table_(relation.table) {
  for (SetItem& item : items) {
    const size_t place = column_named(relation, item.column);
    const tables::Column& column = table_->columns[place];
    if (std::ranges::contains(columns_, place)) {
      sql::raise(sql::refuse(sql::Condition::syntax_error,
                             R"(multiple assignments to same column "{}")", column.name));
    }
    columns_.push_back(place);
    items_.push_back({place});
    if (is_default(*item.value)) continue;
    if (column.generation == tables::Column::Generation::stored ||
        column.generation == tables::Column::Generation::identity_always) {
      raise_generated(column, tables::Operation::update);
    }
    if (const auto* constant = sql::as<duckdb::ConstantExpression>(*item.value);
        constant != nullptr && constant->value.type() == duckdb::LogicalType::VARCHAR) {
      items_.back().literal = rows::to_datum(constant->value);
    }
    items_.back().source = select_list.size();
    select_list.push_back(nameless(std::move(item.value)));
  }
}

void SetList::convert_from(row_plans::Machine& machine, const row_plans::Statement& query) {
  for (Item& item : items_) {
    if (!item.source) continue;
    item.conversion =
        Conversion::to_column(machine, query.columns[*item.source].type,
                              query.is_literal[*item.source], table_->columns[item.column]);
    if (!item.literal.is_null()) std::ignore = item.conversion.fold(item.literal);
  }
}

void SetList::need_defaults(TableWriter& writer) const {
  for (const Item& item : items_) {
    if (!item.source) writer.need_default(item.column);
  }
}

void check_width(const row_plans::Statement& query, size_t width) {
  if (query.columns.size() == width) return;
  sql::raise(
      sql::refuse(sql::Condition::feature_not_supported, "* cannot stand for one column's value"));
}

}  // namespace weir::row_writes
