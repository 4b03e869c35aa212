#include "row_writes/upsert.hpp"

#include <duckdb/parser/parsed_expression_iterator.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/query.hpp"
#include "dialect/syntax.hpp"
#include "row_plans/compile.hpp"
#include "row_writes/scope_layer.hpp"

namespace weir::row_writes {
namespace {

sql::ExpressionSlot parse_expression(const std::string& text) {
  const sql::Query query = sql::or_raise(
      sql::Query::parse("SELECT (" + text + "\n)").transform_error([](sql::Failure failure) {
        failure.position = 0;
        return failure;
      }));
  return query.tree->Cast<duckdb::SelectStatement>()
      .node->Cast<duckdb::SelectNode>()
      .select_list.front()
      ->Copy();
}

/// The conditions that a predicate joins by AND.
Expressions conjuncts_of(const std::string& predicate) {
  Expressions conjuncts;
  if (predicate.empty()) return conjuncts;
  conjuncts.push_back(parse_expression(predicate));
  if (conjuncts.front()->GetExpressionType() != duckdb::ExpressionType::CONJUNCTION_AND)
    return conjuncts;
  return std::move(conjuncts.front()->Cast<duckdb::ConjunctionExpression>().children);
}

bool includes(const Expressions& all, const Expressions& some) {
  return std::ranges::all_of(some, [&](const sql::ExpressionSlot& one) {
    return std::ranges::any_of(
        all, [&](const sql::ExpressionSlot& other) { return one->Equals(*other); });
  });
}

std::vector<size_t> infer_arbiters(const row_plans::Relation& relation,
                                   const InsertClauses& clauses) {
  Expressions wanted;
  for (const std::string& part : clauses.index_parts) {
    wanted.push_back(parse_expression(part));
    if (auto* column = sql::as<duckdb::ColumnRefExpression>(*wanted.back())) {
      column->column_names = {
          relation.columns[column_named(relation, column->GetColumnName())].name};
    }
  }
  const Expressions known = conjuncts_of(clauses.index_predicate);
  std::vector<size_t> arbiters;
  for (size_t place = 0; place < relation.table->indexes.size(); ++place) {
    const tables::Index& index = relation.table->indexes[place];
    if (!index.is_unique) continue;
    Expressions parts;
    for (const tables::Index::Part& part : index.parts) {
      parts.push_back(part.column ? duckdb::make_uniq<duckdb::ColumnRefExpression>(
                                        relation.columns[*part.column].name)
                                  : parse_expression(part.expression));
    }
    if (includes(parts, wanted) && includes(wanted, parts) &&
        includes(known, conjuncts_of(index.predicate))) {
      arbiters.push_back(place);
    }
  }
  if (!arbiters.empty()) return arbiters;
  sql::raise(sql::refuse(
      sql::Condition::invalid_column_reference,
      "there is no unique or exclusion constraint matching the ON CONFLICT specification"));
}

size_t arbiter_named(const tables::Table& table, const std::string& name) {
  for (size_t place = table.has_hidden_key ? 1 : 0; place < table.indexes.size(); ++place) {
    if (table.indexes[place].is_constraint && table.indexes[place].name == name) return place;
  }
  if (std::ranges::contains(table.checks, name, &tables::Check::name) ||
      std::ranges::contains(table.foreign_keys, name, &tables::ForeignKey::name)) {
    sql::raise(sql::refuse(sql::Condition::wrong_object_type,
                           "constraint in ON CONFLICT clause has no associated index"));
  }
  sql::raise(sql::refuse(sql::Condition::undefined_object,
                         R"(constraint "{:.249}" for table "{}" does not exist)", name,
                         table.name));
}

std::vector<size_t> arbiters_of(const row_plans::Relation& relation, const WriteTree& tree) {
  const tables::Table& table = *relation.table;
  if (!tree.clauses.constraint.empty()) return {arbiter_named(table, tree.clauses.constraint)};
  if (!tree.clauses.index_parts.empty()) return infer_arbiters(relation, tree.clauses);
  if (tree.on_conflict == WriteTree::OnConflict::do_update) {
    sql::raise(
        sql::Failure{sql::Condition::syntax_error,
                     "ON CONFLICT DO UPDATE requires inference specification or constraint name",
                     "For example, ON CONFLICT (column_name)."});
  }
  std::vector<size_t> all;
  for (size_t place = table.has_hidden_key ? 1 : 0; place < table.indexes.size(); ++place) {
    if (table.indexes[place].is_unique) all.push_back(place);
  }
  return all;
}

/// The existing row and EXCLUDED have the same columns, so a bare name could be either's.
void refuse_bare_columns(const duckdb::ParsedExpression& expression,
                         std::span<const rows::Field> fields, row_plans::Scope& scope) {
  duckdb::ParsedExpressionIterator::VisitExpression<duckdb::ColumnRefExpression>(
      expression, [&](const duckdb::ColumnRefExpression& column) {
        const std::string& name = column.GetColumnName();
        if (column.IsQualified() || std::ranges::none_of(fields, [&](const rows::Field& field) {
              return sql::equal_ignoring_case(field.name, name);
            })) {
          return;
        }
        if (scope.conflict == row_plans::Scope::Conflict::use_variable &&
            scope.variable({&name, 1}))
          return;
        sql::raise(sql::Failure{sql::Condition::ambiguous_column,
                                R"(column reference ")" + name + R"(" is ambiguous)",
                                "Put the table's name, or EXCLUDED, before it."});
      });
}

}  // namespace

Upsert::Upsert(row_plans::Machine& machine, const row_plans::Relation& relation, WriteTree& tree,
               std::string_view text, row_plans::Scope& scope, bool has_one_row)
    : arbiters_(arbiters_of(relation, tree)),
      existing_(relation.columns.size()),
      visible_(rows::RowView(existing_).first(relation.visible_count)),
      existing_table_{{relation.columns.begin(), relation.columns.begin() + relation.visible_count},
                      &visible_},
      excluded_(relation.visible_count) {
  if (tree.on_conflict != WriteTree::OnConflict::do_update) return;
  notes_rows_ = !has_one_row;
  compile_update(machine, relation, tree, text, scope);
  // It would see the statement's earlier rows, which PostgreSQL hides.
  if (has_one_row || !reads(query_->footprint, relation.id)) return;
  sql::raise(sql::refuse(
      sql::Condition::feature_not_supported,
      R"(a subquery of ON CONFLICT cannot read table "{}" while several rows are written to it)",
      relation.name));
}

void Upsert::compile_update(row_plans::Machine& machine, const row_plans::Relation& relation,
                            WriteTree& tree, std::string_view text, row_plans::Scope& scope) {
  Expressions items;
  set_.emplace(relation, tree.set, items);
  if (items.empty()) items.push_back(sql::text_constant(""));
  for (const sql::ExpressionSlot& item : items)
    refuse_bare_columns(*item, existing_table_.columns, scope);
  if (tree.where) refuse_bare_columns(*tree.where, existing_table_.columns, scope);
  ScopeLayer layer(scope);
  layer.add_table("?existing", existing_table_);
  layer.set_record("excluded", existing_table_.columns, excluded_.data());
  const size_t width = items.size();
  query_ = row_plans::compile_query(
      machine,
      tree.select(std::move(items), table_named("?existing", tree.name_of(relation)),
                  std::move(tree.where)),
      text, layer);
  check_width(*query_, width);
  set_->convert_from(machine, *query_);
}

void Upsert::complete(TableWriter& writer, row_plans::Footprint& footprint) const {
  if (!set_) return;
  set_->need_defaults(writer);
  footprint.add(query_->footprint);
}

std::optional<rows::RowView> Upsert::add(TableWriter& writer, std::span<rows::Datum> row) {
  if (writer.insert(row, arbiters_, existing_)) {
    if (notes_rows_) touched_.emplace(writer.storage().identity_of(row));
    return row;
  }
  if (!set_) return std::nullopt;
  if (notes_rows_ && touched_.contains(writer.storage().identity_of(existing_))) {
    sql::raise(sql::Failure{sql::Condition::cardinality_violation,
                            "ON CONFLICT DO UPDATE command cannot affect row a second time",
                            "Give no two rows the same values in the columns of the constraint."});
  }
  std::ranges::copy(row.first(excluded_.size()), excluded_.begin());
  if (query_->run(keep_) == 0) return std::nullopt;
  updated_ = existing_;
  set_->apply(selected_, writer, updated_);
  if (!writer.update(existing_, updated_)) return std::nullopt;
  if (notes_rows_) touched_.emplace(writer.storage().identity_of(updated_));
  return updated_;
}

}  // namespace weir::row_writes
