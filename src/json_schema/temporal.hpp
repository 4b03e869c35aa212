#pragma once

#include <duckdb/common/types/interval.hpp>

#include "json_schema/syntax.hpp"

/// All of SQL's dates, times and intervals in ISO 8601. Writers return the place after their text.
namespace weir::json_schema {

constexpr int64_t second_ns = 1'000'000'000;
constexpr int64_t day_ns = 86'400 * second_ns;

/// A year outside 0000 to 9999 has a sign.
char* write_date(char* to, int32_t days);
char* write_time(char* to, int64_t nanoseconds);
char* write_utc_offset(char* to, int32_t seconds);
/// Each part has its own sign, as in PostgreSQL.
char* write_interval(char* to, const duckdb::interval_t& interval);

struct ClockReading {
  /// Since 1970 or since midnight, on that clock.
  Int128 nanoseconds = 0;
  /// How far the clock is ahead of UTC.
  int32_t offset_seconds = 0;
};

/// These take the spellings that `schema::read_iso8601` has no use for, more slowly. A date alone
/// is its midnight.
[[nodiscard]] std::optional<ClockReading> read_timestamp(ByteView text);
[[nodiscard]] std::optional<ClockReading> read_time(ByteView text);
[[nodiscard]] std::optional<duckdb::interval_t> read_interval(ByteView text);

}  // namespace weir::json_schema
