#include "dialect/failure.hpp"

#include <fmt/format.h>

#include <utility>

namespace weir::sql {

std::string_view sqlstate(Condition condition) {
  // clang-format off
  switch (condition) {
    using enum Condition;
    case successful_completion: return "00000";
    case warning: return "01000";
    case protocol_violation: return "08P01";
    case stacked_diagnostics_accessed_without_active_handler: return "0Z002";
    case feature_not_supported: return "0A000";
    case case_not_found: return "20000";
    case cardinality_violation: return "21000";
    case data_exception: return "22000";
    case string_data_right_truncation: return "22001";
    case numeric_value_out_of_range: return "22003";
    case null_value_not_allowed: return "22004";
    case invalid_datetime_format: return "22007";
    case datetime_field_overflow: return "22008";
    case division_by_zero: return "22012";
    case invalid_regular_expression: return "2201B";
    case invalid_argument_for_logarithm: return "2201E";
    case invalid_argument_for_power_function: return "2201F";
    case invalid_row_count_in_limit_clause: return "2201W";
    case character_not_in_repertoire: return "22021";
    case invalid_parameter_value: return "22023";
    case invalid_text_representation: return "22P02";
    case invalid_binary_representation: return "22P03";
    case bad_copy_file_format: return "22P04";
    case substring_error: return "22011";
    case sequence_generator_limit_exceeded: return "2200H";
    case array_subscript_error: return "2202E";
    case restrict_violation: return "23001";
    case not_null_violation: return "23502";
    case foreign_key_violation: return "23503";
    case unique_violation: return "23505";
    case check_violation: return "23514";
    case invalid_cursor_state: return "24000";
    case active_sql_transaction: return "25001";
    case read_only_sql_transaction: return "25006";
    case no_active_sql_transaction: return "25P01";
    case in_failed_sql_transaction: return "25P02";
    case idle_in_transaction_session_timeout: return "25P03";
    case triggered_data_change_violation: return "27000";
    case invalid_sql_statement_name: return "26000";
    case invalid_authorization_specification: return "28000";
    case dependent_objects_still_exist: return "2BP01";
    case invalid_transaction_termination: return "2D000";
    case function_executed_no_return_statement: return "2F005";
    case invalid_cursor_name: return "34000";
    case invalid_savepoint_specification: return "3B001";
    case invalid_catalog_name: return "3D000";
    case invalid_schema_name: return "3F000";
    case serialization_failure: return "40001";
    case statement_completion_unknown: return "40003";
    case syntax_error_or_access_rule_violation: return "42000";
    case insufficient_privilege: return "42501";
    case syntax_error: return "42601";
    case invalid_name: return "42602";
    case duplicate_column: return "42701";
    case ambiguous_column: return "42702";
    case undefined_column: return "42703";
    case undefined_object: return "42704";
    case duplicate_object: return "42710";
    case duplicate_function: return "42723";
    case duplicate_alias: return "42712";
    case ambiguous_function: return "42725";
    case grouping_error: return "42803";
    case wrong_object_type: return "42809";
    case datatype_mismatch: return "42804";
    case cannot_coerce: return "42846";
    case generated_always: return "428C9";
    case invalid_foreign_key: return "42830";
    case undefined_function: return "42883";
    case undefined_table: return "42P01";
    case undefined_parameter: return "42P02";
    case duplicate_cursor: return "42P03";
    case duplicate_prepared_statement: return "42P05";
    case duplicate_schema: return "42P06";
    case duplicate_table: return "42P07";
    case invalid_column_reference: return "42P10";
    case invalid_function_definition: return "42P13";
    case invalid_table_definition: return "42P16";
    case invalid_object_definition: return "42P17";
    case indeterminate_datatype: return "42P18";
    case windowing_error: return "42P20";
    case disk_full: return "53100";
    case out_of_memory: return "53200";
    case too_many_connections: return "53300";
    case program_limit_exceeded: return "54000";
    case statement_too_complex: return "54001";
    case object_not_in_prerequisite_state: return "55000";
    case object_in_use: return "55006";
    case lock_not_available: return "55P03";
    case cant_change_runtime_param: return "55P02";
    case query_canceled: return "57014";
    case admin_shutdown: return "57P01";
    case io_error: return "58030";
    case raise_exception: return "P0001";
    case no_data_found: return "P0002";
    case too_many_rows: return "P0003";
    case assert_failure: return "P0004";
    case internal_error: return "XX000";
  }
  // clang-format on
  std::unreachable();
}

Failure to_failure(const Error& error) {
  const auto condition = [&] {
    // clang-format off
    switch (error.code) {
      using enum Condition;
      case ErrorCode::invalid_argument:
      case ErrorCode::invalid_config:
      case ErrorCode::invalid_partition_count:
      case ErrorCode::unknown_partition:       return invalid_parameter_value;
      case ErrorCode::unsupported:             return feature_not_supported;
      case ErrorCode::limit_exceeded:
      case ErrorCode::batch_too_large:         return program_limit_exceeded;
      case ErrorCode::not_found:               return undefined_object;
      case ErrorCode::disk_full:               return disk_full;
      case ErrorCode::outcome_unknown:         return statement_completion_unknown;
      case ErrorCode::unknown_stream:          return undefined_table;
      case ErrorCode::stream_exists:           return duplicate_table;
      case ErrorCode::invalid_stream_name:     return invalid_name;
      case ErrorCode::concurrent_change:
      case ErrorCode::unexpected_offset:       return serialization_failure;
      case ErrorCode::invalid_batch:
      case ErrorCode::invalid_timestamp:
      case ErrorCode::unfit_record:            return check_violation;
      default:                                 return io_error;
    }
    // clang-format on
  };
  return {condition(), error.message};
}

std::unexpected<Failure> detail::refuse(Condition condition, fmt::string_view format,
                                        fmt::format_args arguments) {
  return std::unexpected(Failure{condition, fmt::vformat(format, arguments)});
}

}  // namespace weir::sql
