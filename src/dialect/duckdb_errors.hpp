#pragma once

#include <exception>
#include <string_view>
#include <type_traits>

#include "dialect/failure.hpp"

namespace duckdb {
class ErrorData;
}

/// Carries failures across DuckDB, which throws.
namespace weir::sql {

/// `statement` is the text that the error's position refers to.
[[nodiscard]] Failure translate(const duckdb::ErrorData& error, std::string_view statement);
[[nodiscard]] Failure translate(const std::exception& exception, std::string_view statement);

/// Throws an exception that passes through DuckDB and translates to `failure` again.
[[noreturn]] void raise(const Failure& failure);
[[noreturn]] inline void raise(const std::unexpected<Failure>& refusal) { raise(refusal.error()); }

template <typename T>
T or_raise(Outcome<T> outcome) {
  if (!outcome) raise(outcome.error());
  if constexpr (!std::is_void_v<T>) return *std::move(outcome);
}

/// Runs `work`, and returns what it throws as a failure.
template <typename Work>
Outcome<std::invoke_result_t<Work>> catching(Work work, std::string_view statement = {}) {
  try {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      work();
      return {};
    } else {
      return work();
    }
  } catch (const std::exception& exception) {
    return std::unexpected(translate(exception, statement));
  }
}

/// The number of characters in UTF-8 text.
[[nodiscard]] size_t count_characters(std::string_view text);

}  // namespace weir::sql
