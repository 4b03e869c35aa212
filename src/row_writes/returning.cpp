#include "row_writes/returning.hpp"

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/scope_layer.hpp"

namespace weir::row_writes {

void Returning::add_table(std::string name, std::vector<rows::Field> fields) {
  Table& added = tables_.emplace_back(std::move(name));
  added.table = {std::move(fields), &added.row};
}

void Returning::compile(row_plans::Machine& machine, const row_plans::Relation& relation,
                        WriteTree& tree, std::string_view text, row_plans::Scope& scope,
                        row_plans::Statement& statement) {
  ScopeLayer layer(scope);
  sql::TableSlot from;
  for (size_t index = 0; index < tables_.size(); ++index) {
    const std::string name = "?returned" + std::to_string(index);
    layer.add_table(name, tables_[index].table);
    sql::TableSlot table = table_named(name, tables_[index].name);
    from = from ? cross_join(std::move(from), std::move(table)) : std::move(table);
  }
  query_ = row_plans::compile_query(
      machine, tree.select(std::move(tree.returning), std::move(from), nullptr), text, layer);
  // It would see the statement's changes, which PostgreSQL hides.
  if (reads(query_->footprint, relation.id)) {
    sql::raise(sql::refuse(
        sql::Condition::feature_not_supported,
        R"(a subquery of RETURNING cannot read "{}", which the statement changes)", relation.name));
  }
  statement.columns = query_->columns;
  statement.is_literal = query_->is_literal;
  statement.footprint.add(query_->footprint);
}

void Returning::send(rows::RowView written, rows::RowView joined, const row_plans::RowSink& sink) {
  tables_.front().row = written.first(tables_.front().table.columns.size());
  for (size_t index = 1, start = 0; index < tables_.size(); ++index) {
    tables_[index].row = joined.subspan(start, tables_[index].table.columns.size());
    start += tables_[index].row.size() + 1;
  }
  query_->run([this, &sink](rows::RowView row) {
    is_wanted_ = is_wanted_ && sink(row);
    return true;
  });
}

}  // namespace weir::row_writes
