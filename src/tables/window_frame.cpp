#include "tables/window_frame.hpp"

#include <array>
#include <duckdb/common/types/interval.hpp>
#include <duckdb/common/types/timestamp.hpp>

namespace weir::tables {
namespace {

constexpr size_t first_form_bytes = 16;

}  // namespace

WindowFrame WindowFrame::decode(std::optional<ByteView> stored) {
  if (!stored) return {};
  const auto number = [&](size_t place) { return load_big_endian<int64_t>(&(*stored)[8 * place]); };
  if (stored->size() == first_form_bytes)
    return {.arrivals = number(0), .end = number(1), .is_first_form = true};
  return {number(0), number(1), number(2), number(3), (*stored)[32] != 0, (*stored)[33] != 0};
}

void WindowFrame::store(state::Draft& draft, const Table& table) const {
  std::array<char, 34> stored{};
  store_big_endian(stored.data(), arrivals);
  store_big_endian(&stored[8], end);
  store_big_endian(&stored[16], slid);
  store_big_endian(&stored[24], collected);
  stored[32] = static_cast<char>(has_late_rows);
  stored[33] = static_cast<char>(has_expired_rows);
  draft.put(place_of(table), key, {stored.data(), stored.size()});
}

bool WindowFrame::shows(const Table& table, rows::RowView row) const {
  if (is_first_form) return true;
  const Window& window = table.window.value();
  const int64_t arrival = row.back().integer();
  if (arrival > slid) return false;
  if (!window.time_column) return arrival > slid - window.size;
  const std::optional<int64_t> time = window_time_of(table, row);
  return time && *time < end && *time >= sql::Int128(end) - window.size;
}

std::optional<int64_t> window_time_of(const Table& table, rows::RowView row) {
  const size_t column = table.window.value().time_column.value();
  if (row[column].is_null()) return std::nullopt;
  const int64_t count = row[column].integer();
  if (!duckdb::Timestamp::IsFinite(duckdb::timestamp_t(count))) return std::nullopt;
  int64_t unit = 1;
  switch (table.columns[column].type.logical.id()) {
    using enum duckdb::LogicalTypeId;
    case DATE:
      unit = duckdb::Interval::MICROS_PER_DAY;
      break;
    case TIMESTAMP_SEC:
      unit = duckdb::Interval::MICROS_PER_SEC;
      break;
    case TIMESTAMP_MS:
      unit = duckdb::Interval::MICROS_PER_MSEC;
      break;
    case TIMESTAMP_NS:
      return std::chrono::floor<std::chrono::microseconds>(std::chrono::nanoseconds(count)).count();
    default:
      break;
  }
  // An infinite date overflows too.
  int64_t time = 0;
  return __builtin_mul_overflow(count, unit, &time) ? std::nullopt : std::optional(time);
}

}  // namespace weir::tables
