#include "protobuf/cells.hpp"

#include <absl/strings/numbers.h>

#include <cmath>
#include <duckdb/common/types/hugeint.hpp>
#include <duckdb/common/types/time.hpp>
#include <duckdb/common/types/uuid.hpp>

#include "protobuf/json_check.hpp"
#include "schema/json_parser.hpp"

namespace weir::protobuf {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using schema::Sink;

constexpr Problem not_exact = "has a value that its column's type cannot hold exactly";

template <typename T>
Problem store(Sink* sink, size_t row, T value) {
  if (sink != nullptr) sink->at<T>(row) = value;
  return nullptr;
}

template <typename T>
Problem store_integer(Sink* sink, size_t row, __int128 value) {
  return static_cast<T>(value) == value ? store(sink, row, static_cast<T>(value)) : not_exact;
}

Problem store_text(Sink* sink, size_t row, ByteView text) {
  if (sink != nullptr) sink->put_text(row, text);
  return nullptr;
}

__int128 to_native(duckdb::hugeint_t value) { return __int128{value.upper} << 64 | value.lower; }

Problem put_real(const LogicalType& type, double value, Sink* sink, size_t row) {
  if (type.id() == LogicalTypeId::DOUBLE) return store(sink, row, value);
  if (type.id() != LogicalTypeId::FLOAT) return other_type;
  const auto narrow = static_cast<float>(value);
  return narrow == value || std::isnan(value) ? store(sink, row, narrow) : not_exact;
}

Problem put_number(const LogicalType& type, const Datum& datum, Sink* sink, size_t row) {
  const bool is_decimal = type.id() == LogicalTypeId::DECIMAL;
  __int128 units = 0;
  if (!rescale(datum, is_decimal ? duckdb::DecimalType::GetScale(type) : 0, units))
    return not_exact;
  switch (type.id()) {
    case LogicalTypeId::BOOLEAN:
      return store_integer<bool>(sink, row, units);
    case LogicalTypeId::TINYINT:
      return store_integer<int8_t>(sink, row, units);
    case LogicalTypeId::SMALLINT:
      return store_integer<int16_t>(sink, row, units);
    case LogicalTypeId::INTEGER:
      return store_integer<int32_t>(sink, row, units);
    case LogicalTypeId::BIGINT:
      return store_integer<int64_t>(sink, row, units);
    case LogicalTypeId::UTINYINT:
      return store_integer<uint8_t>(sink, row, units);
    case LogicalTypeId::USMALLINT:
      return store_integer<uint16_t>(sink, row, units);
    case LogicalTypeId::UINTEGER:
      return store_integer<uint32_t>(sink, row, units);
    case LogicalTypeId::UBIGINT:
      return store_integer<uint64_t>(sink, row, units);
    case LogicalTypeId::DECIMAL: {
      const __int128 bound =
          to_native(duckdb::Hugeint::POWERS_OF_TEN[duckdb::DecimalType::GetWidth(type)]);
      if (units >= bound || units <= -bound) return not_exact;
      [[fallthrough]];
    }
    case LogicalTypeId::HUGEINT:
      if (sink != nullptr) sink->put_integer(row, units);
      return nullptr;
    default: {
      const auto real = static_cast<double>(units);
      const bool is_exact = real < 0x1p127 && static_cast<__int128>(real) == units;
      return is_exact ? put_real(type, real, sink, row) : not_exact;
    }
  }
}

Problem put_digits(const Conversion& conversion, const Datum& datum, Sink* sink, size_t row) {
  if (sink == nullptr) return nullptr;
  const Enum* const own = conversion.column.content->enumeration;
  if (const Enum* const names = own != nullptr ? own : conversion.written.enumeration) {
    const auto found = names->names.find(static_cast<int32_t>(datum.number));
    if (found != names->names.end() && datum.kind == Datum::Kind::integer &&
        found->first == datum.number) {
      return store_text(sink, row, found->second);
    }
  } else if (conversion.written.type == Type::boolean) {
    return store_text(sink, row, datum.number != 0 ? "true" : "false");
  }
  return store_text(sink, row, digits_of(datum));
}

Problem put_bytes(const Conversion& conversion, ByteView text, Sink* sink, size_t row) {
  const LogicalType& type = conversion.column.type;
  switch (type.id()) {
    case LogicalTypeId::BLOB:
      return store_text(sink, row, text);
    case LogicalTypeId::VARCHAR: {
      const Problem problem = type.IsJSONType() ? check_json(text, conversion.max_nesting, false)
                              : schema::is_utf8(text) ? nullptr
                                                      : not_utf8;
      return problem != nullptr ? problem : store_text(sink, row, text);
    }
    case LogicalTypeId::UUID: {
      duckdb::hugeint_t id{};
      const bool is_read = duckdb::UUID::FromString(std::string(text), id, true);
      return is_read ? store(sink, row, id) : "is not a UUID";
    }
    case LogicalTypeId::TIME_TZ: {
      duckdb::dtime_tz_t time{};
      duckdb::idx_t read = 0;
      bool has_offset = false;
      int32_t nanos = 0;
      const bool is_read = duckdb::Time::TryConvertTimeTZ(text.data(), text.size(), read, time,
                                                          has_offset, true, &nanos);
      return is_read && has_offset && nanos == 0 ? store(sink, row, time)
                                                 : "is not a time with an offset";
    }
    default:
      return other_type;
  }
}

/// The nanoseconds that a date's, time's or timestamp's number counts in. Zero for other types.
int64_t unit_of(LogicalTypeId id) {
  switch (id) {
    case LogicalTypeId::DATE:
      return nanoseconds_per_day;
    case LogicalTypeId::TIMESTAMP_SEC:
      return nanoseconds_per_second;
    case LogicalTypeId::TIMESTAMP_MS:
      return 1'000'000;
    case LogicalTypeId::TIME:
    case LogicalTypeId::INTERVAL:
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_TZ:
      return 1'000;
    case LogicalTypeId::TIMESTAMP_NS:
      return 1;
    default:
      return 0;
  }
}

Problem put_moment(const Conversion& conversion, const Datum& datum, Sink* sink, size_t row) {
  const LogicalTypeId id = conversion.column.type.id();
  const int64_t unit = unit_of(id);
  const auto kind = id == LogicalTypeId::TIME       ? Datum::Kind::time
                    : id == LogicalTypeId::INTERVAL ? Datum::Kind::interval
                                                    : Datum::Kind::instant;
  if (unit == 0 || kind != datum.kind) return other_type;
  __int128 units = datum.number / unit;
  if (units * unit != datum.number) {
    if (!is_cut_to_microseconds(conversion.written, conversion.column)) {
      return "is more precise than its column's type";
    }
    if (datum.number < 0 && kind == Datum::Kind::instant) --units;
  }
  if (id == LogicalTypeId::DATE) return store_integer<int32_t>(sink, row, units);
  if (id == LogicalTypeId::INTERVAL) {
    return store(sink, row,
                 duckdb::interval_t{datum.months, datum.days, static_cast<int64_t>(units)});
  }
  // The ends of the range stand for infinity.
  if (units >= INT64_MAX || units <= -INT64_MAX) return not_exact;
  return store(sink, row, static_cast<int64_t>(units));
}

__int128 get_integer(duckdb::Vector& vector, size_t row) {
  const duckdb::const_data_ptr_t data = vector.GetData();
  switch (vector.GetType().InternalType()) {
    case duckdb::PhysicalType::BOOL:
    case duckdb::PhysicalType::UINT8:
      return data[row];
    case duckdb::PhysicalType::INT8:
      return reinterpret_cast<const int8_t*>(data)[row];
    case duckdb::PhysicalType::INT16:
      return reinterpret_cast<const int16_t*>(data)[row];
    case duckdb::PhysicalType::UINT16:
      return reinterpret_cast<const uint16_t*>(data)[row];
    case duckdb::PhysicalType::INT32:
      return reinterpret_cast<const int32_t*>(data)[row];
    case duckdb::PhysicalType::UINT32:
      return reinterpret_cast<const uint32_t*>(data)[row];
    case duckdb::PhysicalType::INT64:
      return reinterpret_cast<const int64_t*>(data)[row];
    case duckdb::PhysicalType::UINT64:
      return reinterpret_cast<const uint64_t*>(data)[row];
    default:
      return to_native(reinterpret_cast<const duckdb::hugeint_t*>(data)[row]);
  }
}

Problem get_text(const Field& field, ByteView text, Datum& datum, Bytes& storage) {
  if (field.meaning == Meaning::decimal) return parse_decimal(text, datum, storage);
  datum = {.kind = Datum::Kind::text, .bytes = text};
  if (field.enumeration == nullptr) return nullptr;
  int32_t number = 0;
  if (const auto found = field.enumeration->numbers.find(text);
      found != field.enumeration->numbers.end()) {
    number = found->second;
  } else if (!absl::SimpleAtoi(text, &number)) {
    return "is not one of its enum's names";
  }
  datum = {.number = number};
  return nullptr;
}

template <typename T>
const T& cell(duckdb::Vector& vector, size_t row) {
  return reinterpret_cast<const T*>(vector.GetData())[row];
}

}  // namespace

bool is_cut_to_microseconds(const Field& written, const Node& column) {
  return (written.meaning == Meaning::timestamp || written.meaning == Meaning::duration) &&
         unit_of(column.type.id()) == 1'000 && written.parameter(parameter::type) != "TIMESTAMP_NS";
}

Problem put_cell(const Conversion& conversion, const Datum& datum, Sink* sink, size_t row) {
  const LogicalType& type = conversion.column.type;
  switch (datum.kind) {
    case Datum::Kind::integer:
    case Datum::Kind::decimal:
      if (type.id() != LogicalTypeId::VARCHAR) return put_number(type, datum, sink, row);
      return type.IsJSONType() ? other_type : put_digits(conversion, datum, sink, row);
    case Datum::Kind::real:
      return put_real(type, datum.real, sink, row);
    case Datum::Kind::text:
    case Datum::Kind::blob:
      return put_bytes(conversion, datum.bytes, sink, row);
    default:
      return put_moment(conversion, datum, sink, row);
  }
}

Problem get_cell(const Field& field, duckdb::Vector& vector, size_t row, Datum& datum,
                 Bytes& storage) {
  using enum Datum::Kind;
  const LogicalType& type = vector.GetType();
  switch (type.id()) {
    case LogicalTypeId::FLOAT:
      datum = {.kind = real, .real = cell<float>(vector, row)};
      return nullptr;
    case LogicalTypeId::DOUBLE:
      datum = {.kind = real, .real = cell<double>(vector, row)};
      return nullptr;
    case LogicalTypeId::VARCHAR:
    case LogicalTypeId::BLOB: {
      const auto& string = cell<duckdb::string_t>(vector, row);
      return get_text(field, {string.GetData(), string.GetSize()}, datum, storage);
    }
    case LogicalTypeId::UUID:
    case LogicalTypeId::TIME_TZ:
      storage = vector.GetValue(row).ToString();
      return get_text(field, storage, datum, storage);
    case LogicalTypeId::INTERVAL: {
      const auto [months, days, micros] = cell<duckdb::interval_t>(vector, row);
      datum = {
          .kind = interval, .number = __int128{micros} * 1'000, .months = months, .days = days};
      return nullptr;
    }
    case LogicalTypeId::DECIMAL:
      datum = make_decimal(get_integer(vector, row), duckdb::DecimalType::GetScale(type), storage);
      return nullptr;
    case LogicalTypeId::HUGEINT:
      datum = make_decimal(get_integer(vector, row), 0, storage);
      return nullptr;
    default:
      datum = {.number = get_integer(vector, row)};
  }
  if (const int64_t unit = unit_of(type.id()); unit != 0) {
    if (datum.number >= INT64_MAX || datum.number <= -INT64_MAX) return "is infinite";
    datum.kind = type.id() == LogicalTypeId::TIME ? time : instant;
    datum.number *= unit;
  }
  return nullptr;
}

}  // namespace weir::protobuf
