#include "sql_streams/stream_target.hpp"

#include <algorithm>

#include "dialect/lexer.hpp"
#include "sql_streams/stream_table.hpp"
#include "sql_streams/system_columns.hpp"

namespace weir::sql {
namespace {

using Role = ingest::Input::Role;
using sql_streams::SystemColumn;

constexpr size_t max_given_columns = 10'000;

constexpr std::pair<Role, SystemColumn> writable_system_columns[] = {
    {Role::key, SystemColumn::key},
    {Role::value, SystemColumn::value},
    {Role::timestamp, SystemColumn::timestamp},
    {Role::partition, SystemColumn::partition},
    {Role::headers, SystemColumn::headers}};

/// As in a query, the exact spelling wins, and otherwise case does not count.
Outcome<TargetColumn> column_named(const StreamTarget& target, const std::string& name) {
  const auto ignoring_case = [&](std::string_view other) {
    return equal_ignoring_case(other, name);
  };
  for (const auto& [role, column] : writable_system_columns) {
    if (ignoring_case(sql_streams::system_column_names[std::to_underlying(column)])) {
      return system_target(role);
    }
  }
  if (std::ranges::any_of(sql_streams::system_column_names, ignoring_case)) {
    return refuse(Condition::generated_always, R"(column "{}" cannot be written)", name);
  }
  auto found = std::ranges::find_if(target.columns, [&](const TargetColumn& column) {
    return column.name == name || column.input.key == name;
  });
  if (found == target.columns.end()) {
    found = std::ranges::find_if(target.columns, ignoring_case, &TargetColumn::name);
  }
  if (found != target.columns.end()) return *found;
  if (target.is_inferred()) {
    return TargetColumn{name, {.key = name}, duckdb::LogicalType::VARCHAR, true};
  }
  return refuse(Condition::undefined_column, R"(column "{:.249}" of relation "{}" does not exist)",
                name, target.table);
}

Outcome<void> check_count(const StreamTarget& target, size_t columns, size_t values) {
  if (columns == 0 && target.columns.empty()) {
    return refuse(Condition::undefined_column,
                  R"(stream "{}" has no columns yet; list the columns after its name)",
                  target.table);
  }
  if (columns == values) return {};
  return refuse(
      Condition::syntax_error, "INSERT has more {}",
      columns < values ? "expressions than target columns" : "target columns than expressions");
}

Outcome<TargetColumn> to_target(const sql_streams::StreamColumn& column,
                                const sql_streams::TableShape& shape) {
  TargetColumn target{.name = column.name,
                      .input = {.key = column.key},
                      .type = column.type,
                      .is_inferred = shape.is_inferred() && column.part == typing::Part::value,
                      .fallback = column.fallback};
  if (const schema::Definition* keys = shape.layout.key.definition; keys && target.is_inferred) {
    // The keys' schema has the last word on a column that they share with inferred values.
    const auto shared = std::ranges::find(keys->columns(), column.key, &schema::Column::key);
    target.is_inferred = shared == keys->columns().end();
    if (!target.is_inferred) target.type = shared->type;
  }
  if (column.default_expression) {
    WEIR_LET(query, Query::parse("SELECT (" + *column.default_expression + "\n)"));
    target.default_expression = *column.default_expression;
    target.default_value = std::make_shared<Scalar>(std::move(query));
  }
  return target;
}

Outcome<void> give(const StreamTarget& target, TargetColumn column, std::vector<TargetColumn>& to) {
  if (std::ranges::contains(to, column.name, &TargetColumn::name)) {
    return refuse(Condition::duplicate_column, R"(column "{}" specified more than once)",
                  column.name);
  }
  if (target.is_change_feed && column.input.role == Role::field) {
    return refuse(Condition::feature_not_supported,
                  R"(stream "{}" holds change events, not rows; write those as _key and _value)",
                  target.table);
  }
  to.push_back(std::move(column));
  return {};
}

}  // namespace

TargetColumn system_target(Role role) {
  const SystemColumn column =
      std::ranges::find(writable_system_columns, role, [](auto row) { return row.first; })->second;
  return {std::string(sql_streams::system_column_names[std::to_underlying(column)]),
          {role},
          sql_streams::type_of(column)};
}

Outcome<StreamTarget> target_of(const sql_streams::StreamTable& table) {
  const sql_streams::TableShape& shape = table.shape();
  StreamTarget target{table.source().stream, shape.layout, table.name, {}, shape.is_change_feed};
  for (const sql_streams::StreamColumn& column : shape.columns) {
    WEIR_LET(converted, to_target(column, shape));
    target.columns.push_back(std::move(converted));
  }
  return target;
}

Outcome<WrittenColumns> choose_columns(const StreamTarget& target,
                                       std::span<const std::string> names,
                                       std::optional<size_t> width) {
  if (names.size() > max_given_columns) {
    return refuse(Condition::program_limit_exceeded, "a statement can write at most {} columns",
                  max_given_columns);
  }
  WrittenColumns written;
  const std::vector<TargetColumn>& all = target.columns;
  for (const std::string& name : names) {
    WEIR_LET(column, column_named(target, name));
    WEIR_TRY(give(target, std::move(column), written.columns));
  }
  for (size_t index = 0; names.empty() && index < std::min(all.size(), width.value_or(SIZE_MAX));) {
    WEIR_TRY(give(target, all[index++], written.columns));
  }
  written.given_count = written.columns.size();
  if (width != 0)
    WEIR_TRY(check_count(target, written.given_count, width.value_or(written.given_count)));
  const auto is_value = [](const TargetColumn& column) { return column.input.role == Role::value; };
  if (std::ranges::any_of(written.columns, is_value)) return written;
  for (const TargetColumn& column : all) {
    if (column.default_value &&
        !std::ranges::contains(written.columns, column.name, &TargetColumn::name)) {
      WEIR_TRY(give(target, column, written.columns));
    }
  }
  return written;
}

Failure refusal_of_conflict_clause() {
  return Failure{
      Condition::feature_not_supported, "ON CONFLICT is not supported: a stream only appends",
      "A stream WITH (key = ..., compact = true) reads as the last row of each key, and one "
      "WITH (dedupe = ...) as the first."};
}

}  // namespace weir::sql
