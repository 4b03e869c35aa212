#pragma once

#include <fmt/base.h>

#include <expected>
#include <functional>
#include <source_location>
#include <string>
#include <utility>

namespace weir {

/// Why a call failed. Each protocol maps these to its own codes in one table.
enum class ErrorCode {
  invalid_argument,
  unsupported,
  limit_exceeded,
  /// Stopping, or out of memory for now. Nothing was done, and a retry may work.
  unavailable,

  not_found,
  io,
  /// Stored bytes fail their checksum or are missing.
  damaged,
  /// Refused for want of disk space. Nothing was stored.
  disk_full,
  /// The write was begun and may or may not be durable.
  outcome_unknown,

  unknown_stream,
  unknown_partition,
  stream_exists,
  invalid_stream_name,
  invalid_partition_count,
  invalid_config,
  /// What a change was based on has been changed by somebody else. Nothing was stored.
  concurrent_change,
  /// The partition has moved since the caller looked the stream up.
  not_owner,
  offset_out_of_range,

  /// A batch's length or checksum is wrong.
  corrupt_batch,
  /// A batch is intact but breaks the format's rules.
  invalid_batch,
  /// A record does not fit its stream's schema.
  unfit_record,
  batch_too_large,
  out_of_order_sequence,
  stale_producer_epoch,
  /// The partition knows no earlier batch of a producer that is not at its first.
  unknown_producer,
  /// A record's timestamp is further from the server's clock than its stream allows.
  invalid_timestamp,
  /// A conditional append would not have landed at the offset that it named.
  unexpected_offset,
  /// The producer's last transaction has not ended in this partition yet. A retry may work.
  transaction_ending,
  /// A producer with an open transaction sent a batch that is not part of it.
  outside_transaction,
};

/// `message` says what failed, on which object, and what to do next.
struct Error {
  ErrorCode code;
  std::string message;
};

template <typename T>
using Result = std::expected<T, Error>;
using Status = Result<void>;

/// Receives the outcome of an asynchronous call, exactly once.
template <typename T>
using Callback = std::move_only_function<void(T)>;

namespace detail {
std::unexpected<Error> fail(ErrorCode code, fmt::string_view format, fmt::format_args arguments);
[[noreturn]] void assertion_failed(const char* condition,
                                   std::source_location where = std::source_location::current());
}  // namespace detail

template <typename... Arguments>
[[nodiscard]] std::unexpected<Error> fail(ErrorCode code, fmt::format_string<Arguments...> format,
                                          Arguments&&... arguments) {
  return detail::fail(code, format, fmt::make_format_args(arguments...));
}

}  // namespace weir

/// For our own bugs, never for bad input. Stays on in release builds.
#define WEIR_ASSERT(condition) \
  ((condition) ? static_cast<void>(0) : ::weir::detail::assertion_failed(#condition))

/// Returns the error of a failed `Result` from the enclosing function.
#define WEIR_TRY(expression)                                   \
  do {                                                         \
    if (auto&& weir_outcome = (expression); !weir_outcome) {   \
      return std::unexpected(std::move(weir_outcome).error()); \
    }                                                          \
  } while (false)

/// Declares `name` as the value of a `Result`, or returns its error from the enclosing function.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define WEIR_LET(name, expression)                                              \
  auto name##_result = (expression);                                            \
  if (!name##_result) return std::unexpected(std::move(name##_result).error()); \
  auto& name = *name##_result
// NOLINTEND(bugprone-macro-parentheses)
