#pragma once

#include <fmt/base.h>

#include <cstddef>
#include <expected>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace weir::sql {

/// PostgreSQL's error conditions, under the names that its manual gives them.
enum class Condition {
  successful_completion,
  warning,
  protocol_violation,
  stacked_diagnostics_accessed_without_active_handler,
  feature_not_supported,
  case_not_found,
  cardinality_violation,
  data_exception,
  string_data_right_truncation,
  numeric_value_out_of_range,
  null_value_not_allowed,
  invalid_datetime_format,
  datetime_field_overflow,
  division_by_zero,
  invalid_regular_expression,
  invalid_argument_for_logarithm,
  invalid_argument_for_power_function,
  invalid_row_count_in_limit_clause,
  character_not_in_repertoire,
  invalid_parameter_value,
  invalid_text_representation,
  invalid_binary_representation,
  bad_copy_file_format,
  substring_error,
  sequence_generator_limit_exceeded,
  array_subscript_error,
  restrict_violation,
  not_null_violation,
  foreign_key_violation,
  unique_violation,
  check_violation,
  invalid_cursor_state,
  active_sql_transaction,
  read_only_sql_transaction,
  no_active_sql_transaction,
  in_failed_sql_transaction,
  idle_in_transaction_session_timeout,
  triggered_data_change_violation,
  invalid_sql_statement_name,
  invalid_authorization_specification,
  dependent_objects_still_exist,
  invalid_transaction_termination,
  function_executed_no_return_statement,
  invalid_cursor_name,
  invalid_savepoint_specification,
  invalid_catalog_name,
  invalid_schema_name,
  serialization_failure,
  statement_completion_unknown,
  syntax_error_or_access_rule_violation,
  insufficient_privilege,
  syntax_error,
  invalid_name,
  duplicate_column,
  ambiguous_column,
  undefined_column,
  undefined_object,
  duplicate_object,
  duplicate_function,
  duplicate_alias,
  ambiguous_function,
  grouping_error,
  wrong_object_type,
  datatype_mismatch,
  cannot_coerce,
  generated_always,
  invalid_foreign_key,
  undefined_function,
  undefined_table,
  undefined_parameter,
  duplicate_cursor,
  duplicate_prepared_statement,
  duplicate_schema,
  duplicate_table,
  invalid_column_reference,
  invalid_function_definition,
  invalid_table_definition,
  invalid_object_definition,
  indeterminate_datatype,
  windowing_error,
  disk_full,
  out_of_memory,
  too_many_connections,
  program_limit_exceeded,
  statement_too_complex,
  object_not_in_prerequisite_state,
  object_in_use,
  lock_not_available,
  cant_change_runtime_param,
  query_canceled,
  admin_shutdown,
  io_error,
  raise_exception,
  no_data_found,
  too_many_rows,
  assert_failure,
  internal_error,
};

/// The five characters by which clients know `condition`.
[[nodiscard]] std::string_view sqlstate(Condition condition);

/// An error, a warning or a notice for the client.
struct Failure {
  Condition condition;
  std::string message;
  std::string hint;
  /// The character of the client's text that is at fault, counted from 1, or 0.
  size_t position = 0;
  /// Set where drivers tell one error from another by the PostgreSQL routine that raises it.
  std::string_view routine;
  /// Where in the client's data it arose, such as the line of a COPY.
  std::string context;
  /// The column that refused a value.
  std::string column;
  std::string detail;
  /// Where a constraint was violated.
  std::string schema;
  std::string table;
  std::string constraint;
  /// A SQLSTATE that a user's RAISE gave, which takes the place of the condition's.
  std::string code;
  /// Of a notice, as in `WARNING`. If empty, the condition decides.
  std::string_view severity;
};

[[nodiscard]] inline std::string_view sqlstate(const Failure& failure) {
  return failure.code.empty() ? sqlstate(failure.condition) : failure.code;
}

/// The one table from storage's errors to conditions.
[[nodiscard]] Failure to_failure(const Error& error);

template <typename T>
using Outcome = std::expected<T, Failure>;

namespace detail {
std::unexpected<Failure> refuse(Condition condition, fmt::string_view format,
                                fmt::format_args arguments);
}  // namespace detail

template <typename... Arguments>
[[nodiscard]] std::unexpected<Failure> refuse(Condition condition,
                                              fmt::format_string<Arguments...> format,
                                              Arguments&&... arguments) {
  return detail::refuse(condition, format, fmt::make_format_args(arguments...));
}

}  // namespace weir::sql
