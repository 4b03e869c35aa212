#include "lake/bounds.hpp"

#include <algorithm>

namespace weir::lake {
namespace {

constexpr uint8_t most_digits_in_64_bits = 18;

/// Parquet has a short decimal as a little-endian integer. Iceberg has each as the fewest
/// big-endian bytes that keep its sign.
Bytes in_iceberg_form(const Field& column, ByteView plain) {
  Bytes value(plain);
  if (column.kind != Kind::decimal) return value;
  if (column.precision <= most_digits_in_64_bits) std::ranges::reverse(value);
  while (value.size() > 1 && value[0] == (static_cast<int8_t>(value[1]) < 0 ? '\xff' : '\0')) {
    value.erase(0, 1);
  }
  return value;
}

template <typename Number>
Number number_in(ByteView bytes) {
  Number number;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

/// The bytes of a decimal in an order that is its own.
Bytes sortable_decimal(ByteView value) {
  Bytes wide = Bytes(16 - value.size(), static_cast<int8_t>(value[0]) < 0 ? '\xff' : '\0');
  wide += value;
  wide[0] = static_cast<char>(wide[0] ^ '\x80');
  return wide;
}

bool is_less(Kind kind, ByteView left, ByteView right) {
  switch (kind) {
    case Kind::int32:
    case Kind::date:
      return number_in<int32_t>(left) < number_in<int32_t>(right);
    case Kind::int64:
    case Kind::timestamp:
    case Kind::timestamp_with_zone:
      return number_in<int64_t>(left) < number_in<int64_t>(right);
    case Kind::float32:
      return number_in<float>(left) < number_in<float>(right);
    case Kind::float64:
      return number_in<double>(left) < number_in<double>(right);
    case Kind::decimal:
      return sortable_decimal(left) < sortable_decimal(right);
    default:
      return left < right;
  }
}

}  // namespace

void widen_bounds(Statistics& statistics, const Field& column, ByteView least, ByteView greatest) {
  Bytes low = in_iceberg_form(column, least);
  Bytes high = in_iceberg_form(column, greatest);
  const bool is_first = !std::exchange(statistics.has_bounds, true);
  if (is_first || is_less(column.kind, low, statistics.least)) statistics.least = std::move(low);
  if (is_first || is_less(column.kind, statistics.greatest, high)) {
    statistics.greatest = std::move(high);
  }
}

}  // namespace weir::lake
