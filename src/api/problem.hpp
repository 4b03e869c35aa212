#pragma once

#include <fmt/format.h>

#include "base/result.hpp"
#include "http/message.hpp"

namespace weir::api {

/// Why a request fails.
struct Problem {
  /// An HTTP status, or a code of the registry, which is a status and two more digits.
  unsigned code = 0;
  std::string message;
  /// Of the body, counted from 1, or 0.
  size_t line = 0;

  Problem(unsigned status, std::string text) : code(status), message(std::move(text)) {}
  /// The one table from storage's errors to statuses.
  Problem(const Error& error);  // NOLINT(google-explicit-constructor)

  [[nodiscard]] unsigned status() const { return code < 1'000 ? code : code / 100; }
};

template <typename T>
using Answer = std::expected<T, Problem>;

template <typename... Arguments>
[[nodiscard]] std::unexpected<Problem> reject(unsigned code,
                                              fmt::format_string<Arguments...> format,
                                              Arguments&&... arguments) {
  return std::unexpected(Problem(code, fmt::vformat(format, fmt::make_format_args(arguments...))));
}

/// A query parameter that is `true` or `false`, in any case. It is false if it is not there.
[[nodiscard]] Answer<bool> flag_of(const http::Request& request, std::string_view name);
/// A query parameter that is a whole number.
[[nodiscard]] Answer<std::optional<int64_t>> number_of(const http::Request& request,
                                                       std::string_view name, int64_t least,
                                                       int64_t most);
[[nodiscard]] std::optional<int64_t> parse_number(std::string_view text, int64_t least,
                                                  int64_t most);

}  // namespace weir::api
