#include "api/problem.hpp"

#include <absl/strings/match.h>

#include <charconv>

namespace weir::api {
namespace {

unsigned status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_argument:
    case ErrorCode::invalid_stream_name:
    case ErrorCode::invalid_partition_count:
    case ErrorCode::invalid_config:
    case ErrorCode::invalid_batch:
    case ErrorCode::invalid_timestamp:
    case ErrorCode::unfit_record:
    case ErrorCode::unsupported:
      return 400;
    case ErrorCode::not_found:
    case ErrorCode::unknown_stream:
    case ErrorCode::unknown_partition:
      return 404;
    case ErrorCode::stream_exists:
    case ErrorCode::concurrent_change:
      return 409;
    case ErrorCode::offset_out_of_range:
      return 410;
    case ErrorCode::unexpected_offset:
      return 412;
    case ErrorCode::limit_exceeded:
    case ErrorCode::batch_too_large:
      return 413;
    case ErrorCode::unavailable:
    case ErrorCode::not_owner:
    case ErrorCode::transaction_ending:
      return 503;
    case ErrorCode::disk_full:
      return 507;
    default:
      return 500;
  }
}

}  // namespace

Problem::Problem(const Error& error) : Problem(status_of(error.code), error.message) {}

Answer<bool> flag_of(const http::Request& request, std::string_view name) {
  const std::string_view text = find(request.query, name).value_or("false");
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  if (absl::EqualsIgnoreCase(text, "false")) return false;
  return reject(400, "'{}' must be true or false, not '{}'", name, text);
}

Answer<std::optional<int64_t>> number_of(const http::Request& request, std::string_view name,
                                         int64_t least, int64_t most) {
  const std::optional<std::string_view> text = find(request.query, name);
  if (!text) return std::nullopt;
  if (const auto number = parse_number(*text, least, most)) return number;
  return reject(400, "'{}' must be a whole number from {} to {}, not '{}'", name, least, most,
                *text);
}

std::optional<int64_t> parse_number(std::string_view text, int64_t least, int64_t most) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < least || number > most) return {};
  return number;
}

}  // namespace weir::api
