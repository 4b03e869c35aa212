#pragma once

#include <fmt/format.h>

#include "dialect/duckdb_errors.hpp"

namespace weir::ddl {

using sql::Condition;

template <typename... Arguments>
[[noreturn]] void reject(Condition condition, fmt::format_string<Arguments...> format,
                         Arguments&&... arguments) {
  sql::raise(sql::detail::refuse(condition, format, fmt::make_format_args(arguments...)));
}

[[noreturn]] inline void reject_unsupported(std::string_view what, std::string hint = {}) {
  sql::raise(sql::Failure{Condition::feature_not_supported,
                          fmt::format("{:.200} is not supported", what), std::move(hint)});
}

/// SQLSTATEs that only definitions have.
namespace codes {
constexpr std::string_view name_too_long = "42622";
constexpr std::string_view too_many_columns = "54011";
constexpr std::string_view too_many_arguments = "54023";
}  // namespace codes

[[noreturn]] inline void reject_as(std::string_view code, std::string message) {
  sql::raise(sql::Failure{.condition = Condition::program_limit_exceeded,
                          .message = std::move(message),
                          .code = std::string(code)});
}

/// Runs `work`, whose failures' positions are in a text that the client did not send.
template <typename Work>
auto without_position(Work work) {
  auto outcome = sql::catching(work);
  if (!outcome) outcome.error().position = 0;
  return sql::or_raise(std::move(outcome));
}

}  // namespace weir::ddl
