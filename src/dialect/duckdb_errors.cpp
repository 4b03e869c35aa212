#include "dialect/duckdb_errors.hpp"

#include <algorithm>
#include <duckdb/common/error_data.hpp>
#include <duckdb/common/exception.hpp>
#include <utility>

#include "base/log.hpp"
#include "dialect/decimal.hpp"

namespace weir::sql {
namespace {

using Kind = duckdb::ExceptionType;
using enum Condition;

constexpr const char* condition_key = "weir_condition";

/// What else of a failure is carried through DuckDB, which keeps only an exception's text.
constexpr std::pair<const char*, std::string Failure::*> carried_fields[] = {
    {"weir_message", &Failure::message}, {"weir_hint", &Failure::hint},
    {"weir_context", &Failure::context}, {"weir_column", &Failure::column},
    {"weir_detail", &Failure::detail},   {"weir_schema", &Failure::schema},
    {"weir_table", &Failure::table},     {"weir_constraint", &Failure::constraint},
    {"weir_code", &Failure::code}};

duckdb::unordered_map<std::string, std::string> carried(const Failure& failure) {
  duckdb::unordered_map<std::string, std::string> fields{
      {condition_key, std::to_string(std::to_underlying(failure.condition))}};
  for (const auto& [key, field] : carried_fields) {
    if (!(failure.*field).empty()) fields.emplace(key, failure.*field);
  }
  return fields;
}

struct Raised final : duckdb::Exception {
  // TRY() turns only errors about values into NULL, and tells them by their kind.
  explicit Raised(const Failure& raised)
      : Exception(carried(raised),
                  sqlstate(raised).starts_with("22") ? Kind::CONVERSION : Kind::EXECUTOR,
                  raised.message),
        failure(raised) {}

  Failure failure;
};

/// DuckDB's kinds are coarser than SQLSTATEs, so a phrase of the message narrows them.
struct Rule {
  Kind kind;
  std::string_view phrase;
  Condition condition;
};

/// The first rule that matches decides.
constexpr Rule rules[] = {
    {Kind::PARSER, "expression depth", statement_too_complex},
    {Kind::PARSER, "memory exhausted", statement_too_complex},
    {Kind::PARSER, "not supported", feature_not_supported},
    {Kind::PARSER, "A CTE needs a SELECT", feature_not_supported},
    {Kind::PARSER, "Duplicate CTE name", duplicate_alias},
    {Kind::PARSER, "\" does not exist", undefined_object},
    {Kind::PARSER, "", syntax_error},
    {Kind::SYNTAX, "", syntax_error},
    {Kind::CATALOG, "Function with name", undefined_function},
    {Kind::CATALOG, "Table with name", undefined_table},
    {Kind::CATALOG, "Schema with name", invalid_schema_name},
    {Kind::CATALOG, "", undefined_object},
    {Kind::BINDER, "Referenced column", undefined_column},
    {Kind::BINDER, "referenced that exists in the SELECT clause", undefined_column},
    {Kind::BINDER, "does not have a column named", undefined_column},
    {Kind::BINDER, "Could not find key", undefined_column},
    {Kind::BINDER, "Referenced table", undefined_table},
    {Kind::BINDER, "side of join", undefined_column},
    {Kind::BINDER, "duplicate alias", duplicate_alias},
    {Kind::BINDER, "Ambiguous reference", ambiguous_column},
    {Kind::BINDER, "No function matches", undefined_function},
    {Kind::BINDER, "Could not choose a best candidate", ambiguous_function},
    {Kind::BINDER, "Cannot compare", undefined_function},
    {Kind::BINDER, "term out of range", invalid_column_reference},
    {Kind::BINDER, "columns available but", invalid_column_reference},
    {Kind::BINDER, "cannot contain window functions", windowing_error},
    {Kind::BINDER, "window function calls cannot be nested", windowing_error},
    {Kind::BINDER, "UNNEST not supported", feature_not_supported},
    {Kind::BINDER, "GROUP BY clause", grouping_error},
    {Kind::BINDER, "aggregate", grouping_error},
    {Kind::BINDER, "Cannot mix", datatype_mismatch},
    {Kind::BINDER, "Cannot deduce template type", datatype_mismatch},
    {Kind::BINDER, "same number of result columns", syntax_error},
    {Kind::BINDER, "Subquery returns", syntax_error},
    {Kind::BINDER, "without FROM clause", syntax_error},
    {Kind::BINDER, "LIMIT/OFFSET cannot be negative", invalid_row_count_in_limit_clause},
    {Kind::BINDER, "DECIMAL type", invalid_parameter_value},
    {Kind::BINDER, "interval cannot be 0", invalid_parameter_value},
    {Kind::BINDER, "", syntax_error_or_access_rule_violation},
    {Kind::MISMATCH_TYPE, "", datatype_mismatch},
    {Kind::INVALID_TYPE, "", datatype_mismatch},
    {Kind::PARAMETER_NOT_RESOLVED, "", indeterminate_datatype},
    {Kind::PARAMETER_NOT_ALLOWED, "", undefined_parameter},
    {Kind::CONVERSION, "Unimplemented type for cast", cannot_coerce},
    {Kind::CONVERSION, "' to INTERVAL", invalid_datetime_format},
    {Kind::CONVERSION, "Unknown TimeZone", invalid_parameter_value},
    {Kind::CONVERSION, "extract specifier", invalid_parameter_value},
    {Kind::CONVERSION, "Date out of range", datetime_field_overflow},
    {Kind::CONVERSION, "Could not convert string", invalid_text_representation},
    {Kind::CONVERSION, "field value out of range", datetime_field_overflow},
    {Kind::CONVERSION, "field format", invalid_datetime_format},
    {Kind::CONVERSION, "out of range", numeric_value_out_of_range},
    {Kind::CONVERSION, "Could not cast value", numeric_value_out_of_range},
    {Kind::CONVERSION, "Failed to cast decimal", numeric_value_out_of_range},
    {Kind::CONVERSION, "verflow", numeric_value_out_of_range},
    {Kind::CONVERSION, "", invalid_text_representation},
    {Kind::OUT_OF_RANGE, "square root", invalid_argument_for_power_function},
    {Kind::OUT_OF_RANGE, "logarithm", invalid_argument_for_logarithm},
    {Kind::OUT_OF_RANGE, "", numeric_value_out_of_range},
    {Kind::DECIMAL, "", numeric_value_out_of_range},
    {Kind::DIVIDE_BY_ZERO, "", division_by_zero},
    {Kind::INVALID_INPUT, "More than one row returned", cardinality_violation},
    {Kind::INVALID_INPUT, "Invalid unicode", character_not_in_repertoire},
    {Kind::INVALID_INPUT, "Malformed JSON", invalid_text_representation},
    {Kind::INVALID_INPUT, "is undefined outside", numeric_value_out_of_range},
    {Kind::INVALID_INPUT, "missing ): ", invalid_regular_expression},
    {Kind::INVALID_INPUT, "missing ]: ", invalid_regular_expression},
    {Kind::INVALID_INPUT, "unexpected ): ", invalid_regular_expression},
    {Kind::INVALID_INPUT, "invalid escape sequence: ", invalid_regular_expression},
    {Kind::INVALID_INPUT, "invalid character class", invalid_regular_expression},
    {Kind::INVALID_INPUT, "invalid perl operator", invalid_regular_expression},
    {Kind::INVALID_INPUT, "repetition ", invalid_regular_expression},
    {Kind::INVALID_INPUT, "not supported", feature_not_supported},
    {Kind::INVALID_INPUT, "", data_exception},
    {Kind::NOT_IMPLEMENTED, "Unknown TimeZone", invalid_parameter_value},
    {Kind::NOT_IMPLEMENTED, "", feature_not_supported},
    {Kind::MISSING_EXTENSION, "", feature_not_supported},
    {Kind::AUTOLOAD, "", feature_not_supported},
    {Kind::PERMISSION, "", insufficient_privilege},
    {Kind::OBJECT_SIZE, "", program_limit_exceeded},
    {Kind::OUT_OF_MEMORY, "", out_of_memory},
    {Kind::INTERRUPT, "", query_canceled},
    {Kind::IO, "", io_error},
};

/// DuckDB has one message for a text that is malformed and for one that is out of range.
std::optional<Condition> classify_by_text(std::string_view message) {
  const size_t start = message.find('"') + 1;
  const std::string_view text = message.substr(start, message.find('"', start) - start);
  if (message.starts_with("Could not convert string") && message.contains("\" to DECIMAL") &&
      parse_decimal(text)) {
    return numeric_value_out_of_range;
  }
  if (message.starts_with("time field value out of range") && !text.contains(':')) {
    return invalid_datetime_format;
  }
  return std::nullopt;
}

Condition classify(const duckdb::ErrorData& error) {
  if (const auto ours = error.ExtraInfo().find(condition_key); ours != error.ExtraInfo().end()) {
    return static_cast<Condition>(std::stoi(ours->second));
  }
  if (const auto condition = classify_by_text(error.RawMessage())) return *condition;
  const auto* rule = std::ranges::find_if(rules, [&](const Rule& candidate) {
    return candidate.kind == error.Type() && error.RawMessage().contains(candidate.phrase);
  });
  return rule == std::end(rules) ? internal_error : rule->condition;
}

}  // namespace

size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

Failure translate(const duckdb::ErrorData& error, std::string_view statement) {
  const std::string& text = error.RawMessage();
  const size_t line_end = std::min(text.find('\n'), text.size());
  Failure failure{classify(error), text.substr(0, line_end)};
  const auto position = error.ExtraInfo().find("position");
  if (position != error.ExtraInfo().end() && std::stoull(position->second) <= statement.size()) {
    failure.position = count_characters(statement.substr(0, std::stoull(position->second))) + 1;
  }
  if (error.ExtraInfo().contains(condition_key)) {
    for (const auto& [key, field] : carried_fields) {
      const auto found = error.ExtraInfo().find(key);
      if (found != error.ExtraInfo().end()) failure.*field = found->second;
    }
  } else if (failure.condition == query_canceled) {
    failure.message = "canceling statement due to user request";
  } else if (failure.condition == internal_error) {
    log::error("a query failed unexpectedly", {{"error", text}});
  } else if (error.Type() == Kind::OUT_OF_MEMORY) {
    // DuckDB's own advice names settings that clients cannot change.
    failure.hint = "Simplify the query, or raise the server's --memory.";
  } else if (const size_t advice = text.find_first_not_of("\n\t ", line_end);
             advice != std::string::npos) {
    failure.hint = text.substr(advice, text.find_last_not_of('\n') + 1 - advice);
  }
  return failure;
}

Failure translate(const std::exception& exception, std::string_view statement) {
  if (const auto* raised = dynamic_cast<const Raised*>(&exception)) return raised->failure;
  if (dynamic_cast<const std::length_error*>(&exception) != nullptr)
    return {program_limit_exceeded, exception.what()};
  return translate(duckdb::ErrorData(exception), statement);
}

void raise(const Failure& failure) { throw Raised(failure); }

}  // namespace weir::sql
