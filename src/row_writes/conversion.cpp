#include "row_writes/conversion.hpp"

#include <algorithm>
#include <bit>

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "row_plans/compile.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::row_writes {
namespace {

/// Has a table's columns as variables, and notes which are asked for.
class ColumnScope final : public row_plans::Scope {
 public:
  ColumnScope(const tables::Table& table, const rows::Row& cells, std::vector<size_t>& used)
      : table_(table), cells_(cells), used_(used), path_{table.schema, sql::default_schema} {
    search_path = &path_;
  }

  std::optional<row_plans::Variable> variable(std::span<const std::string> name) override {
    if (name.size() > 1 && !sql::equal_ignoring_case(name[name.size() - 2], table_.name)) return {};
    const std::vector<tables::Column>& columns = table_.columns;
    const auto found = sql::find_named(columns, name.back());
    if (found == columns.end()) return {};
    const size_t place = found - columns.begin();
    if (!std::ranges::contains(used_, place)) used_.push_back(place);
    return row_plans::Variable{{found->name, found->type}, &cells_[place]};
  }

 private:
  const tables::Table& table_;
  const rows::Row& cells_;
  std::vector<size_t>& used_;
  const std::vector<std::string> path_;
};

}  // namespace

Conversion Conversion::to_column(row_plans::Machine& machine, const rows::Type& from,
                                 bool is_literal, const rows::Field& column) {
  // A query can mix json into what it calls jsonb, and DuckDB's json need not be valid.
  if (from == column.type && !from.name.starts_with("json")) return {};
  sql::Outcome<Conversion> made = sql::catching([&] {
    return Conversion([&](rows::ExpressionPointer value) {
      return rows::assign(machine.context(), std::move(value), from, column.type,
                          rows::Assignment::column, is_literal);
    });
  });
  if (!made && made.error().condition == sql::Condition::datatype_mismatch) {
    made.error().message = R"(column ")" + column.name + R"(" is of type )" + column.type.name +
                           " but expression is of type " + from.name;
    made.error().hint = "You will need to rewrite or cast the expression.";
  }
  return sql::or_raise(std::move(made));
}

std::optional<rows::Datum> Conversion::fold(const rows::Datum& value) const {
  sql::Outcome<rows::Datum> converted = sql::catching([&] { return (*this)(value); });
  if (converted) return *std::move(converted);
  const sql::Condition condition = converted.error().condition;
  if (condition == sql::Condition::invalid_text_representation ||
      condition == sql::Condition::invalid_datetime_format) {
    sql::raise(converted.error());
  }
  return std::nullopt;
}

RowFormula::RowFormula(row_plans::Machine& machine, const tables::Table& table,
                       const std::string& text, const rows::Type* type)
    : cells_(table.columns.size()) {
  ColumnScope scope(table, cells_, columns_);
  formula_ = type == nullptr ? row_plans::compile_formula(machine, text, scope)
                             : row_plans::compile_formula(machine, text, scope, *type,
                                                          rows::Assignment::column);
}

bool is_same(const rows::Datum& left, const rows::Datum& right) {
  if (left.kind() != right.kind()) return false;
  switch (left.kind()) {
    using enum rows::Datum::Kind;
    case null:
      return true;
    case integer:
      return left.integer() == right.integer();
    case wide:
      return left.wide() == right.wide();
    case real:
      return std::bit_cast<uint64_t>(left.real()) == std::bit_cast<uint64_t>(right.real());
    case interval:
      return std::bit_cast<sql::Int128>(left.interval()) ==
             std::bit_cast<sql::Int128>(right.interval());
    case short_bytes:
    case long_bytes:
      return left.bytes() == right.bytes();
    case boxed:
      return &left.boxed() == &right.boxed();
  }
  std::unreachable();
}

bool are_same(rows::RowView left, rows::RowView right, std::span<const size_t> columns) {
  return std::ranges::all_of(columns,
                             [&](size_t column) { return is_same(left[column], right[column]); });
}

}  // namespace weir::row_writes
