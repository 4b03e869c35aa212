#include <algorithm>

#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "rows/column_casts.hpp"
#include "sql/target.hpp"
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
Outcome<TargetColumn> column_named(const Target& target, const std::string& name) {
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

Outcome<void> check_count(const Target& target, size_t columns, size_t values) {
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

}  // namespace

TargetColumn system_target(Role role) {
  const SystemColumn column =
      std::ranges::find(writable_system_columns, role, [](auto row) { return row.first; })->second;
  return {std::string(sql_streams::system_column_names[std::to_underlying(column)]),
          {role},
          sql_streams::type_of(column)};
}

Misfit to_misfit(const ingest::Refusal& refusal) {
  const auto condition = [&] {
    switch (refusal.cause) {
      using enum ingest::Refusal::Cause;
      case null_value:
      case missing_key:
        return Condition::not_null_violation;
      case too_large:
        return Condition::program_limit_exceeded;
      case bad_partition:
        return Condition::invalid_parameter_value;
      case unfit_value:
        return Condition::check_violation;
    }
    std::unreachable();
  };
  return {refusal.row, {condition(), refusal.message}};
}

Outcome<WritePlan> WritePlan::make(std::shared_ptr<const Target> target,
                                   std::span<const StreamName::Part> names,
                                   std::optional<size_t> width) {
  if (names.size() > max_given_columns) {
    return refuse(Condition::program_limit_exceeded, "a statement can write at most {} columns",
                  max_given_columns);
  }
  WritePlan plan;
  plan.target_ = std::move(target);
  const std::vector<TargetColumn>& all = plan.target_->columns;
  for (const StreamName::Part& name : names) {
    WEIR_LET(column, column_named(*plan.target_, name.text));
    WEIR_TRY(plan.give(std::move(column)));
  }
  for (size_t index = 0; names.empty() && index < std::min(all.size(), width.value_or(SIZE_MAX));) {
    WEIR_TRY(plan.give(all[index++]));
  }
  plan.given_count_ = plan.columns_.size();
  if (width != 0) {
    WEIR_TRY(check_count(*plan.target_, plan.given_count_, width.value_or(plan.given_count_)));
  }
  if (std::ranges::contains(plan.inputs_, Role::value, &ingest::Input::role)) return plan;
  for (const TargetColumn& column : all) {
    if (!column.default_value) continue;
    if (!std::ranges::contains(plan.columns_, column.name, &TargetColumn::name)) {
      WEIR_TRY(plan.give(column));
    }
  }
  return plan;
}

Outcome<void> WritePlan::give(TargetColumn column) {
  if (std::ranges::contains(columns_, column.name, &TargetColumn::name)) {
    return refuse(Condition::duplicate_column, R"(column "{}" specified more than once)",
                  column.name);
  }
  if (target_->is_change_feed && column.input.role == Role::field) {
    return refuse(Condition::feature_not_supported,
                  R"(stream "{}" holds change events, not rows; write those as _key and _value)",
                  target_->table);
  }
  inputs_.push_back(column.input);
  columns_.push_back(std::move(column));
  return {};
}

void WritePlan::bind_defaults(duckdb::ClientContext& context, uint64_t epoch) const {
  for (const TargetColumn& column : columns_) {
    if (column.default_value) column.default_value->bind(context, epoch, {}, {});
  }
}

std::expected<void, Misfit> WritePlan::add_defaults(duckdb::ClientContext& context,
                                                    duckdb::DataChunk& chunk) const {
  for (const TargetColumn& column : std::span(columns_).subspan(given_count_)) {
    duckdb::Vector values = column.default_value->evaluate(context, chunk.size());
    WEIR_LET(converted, rows::convert_for(context, column.cast_target(), values, chunk.size()));
    chunk.data.push_back(std::move(converted));
  }
  return {};
}

}  // namespace weir::sql
