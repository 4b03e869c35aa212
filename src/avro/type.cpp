#include "avro/type.hpp"

#include <absl/strings/str_cat.h>

#include <cmath>

#include "schema/decimal.hpp"

namespace weir::avro {
namespace {

using duckdb::LogicalType;
using schema::Decimal;
using schema::power_of_ten;
using Id = duckdb::LogicalTypeId;

constexpr int64_t microsecond = 1'000;
constexpr int64_t millisecond = 1'000'000;
constexpr int64_t day = 86'400'000 * millisecond;

struct Annotation {
  /// A value of `weir.type`, `logicalType`, `connect.name` or `connect.type`.
  ByteView name;
  Kind kind;
  Meaning meaning;
  Id column;
  int64_t unit_ns = 1;
};

// clang-format off
constexpr Annotation annotations[] = {
  {"date", Kind::int32, Meaning::date, Id::DATE, day},
  {"time-millis", Kind::int32, Meaning::time, Id::TIME, millisecond},
  {"time-micros", Kind::int64, Meaning::time, Id::TIME, microsecond},
  {"timestamp-millis", Kind::int64, Meaning::timestamp, Id::TIMESTAMP_TZ, millisecond},
  {"timestamp-micros", Kind::int64, Meaning::timestamp, Id::TIMESTAMP_TZ, microsecond},
  {"timestamp-nanos", Kind::int64, Meaning::timestamp, Id::TIMESTAMP_NS},
  {"local-timestamp-millis", Kind::int64, Meaning::local_timestamp, Id::TIMESTAMP, millisecond},
  {"local-timestamp-micros", Kind::int64, Meaning::local_timestamp, Id::TIMESTAMP, microsecond},
  {"local-timestamp-nanos", Kind::int64, Meaning::local_timestamp, Id::TIMESTAMP_NS},
  {"duration", Kind::fixed, Meaning::duration, Id::INTERVAL},
  {"uuid", Kind::string, Meaning::uuid, Id::UUID},
  {"uuid", Kind::fixed, Meaning::uuid, Id::UUID},
  {"big-decimal", Kind::bytes, Meaning::big_decimal, Id::VARCHAR},

  {"int8", Kind::int32, Meaning::plain, Id::TINYINT},
  {"int16", Kind::int32, Meaning::plain, Id::SMALLINT},
  {"uint8", Kind::int32, Meaning::plain, Id::UTINYINT},
  {"uint16", Kind::int32, Meaning::plain, Id::USMALLINT},
  {"uint32", Kind::int64, Meaning::plain, Id::UINTEGER},
  {"json", Kind::string, Meaning::json, Id::VARCHAR},
  {"timetz", Kind::string, Meaning::zoned_time, Id::TIME_TZ},

  {"org.apache.kafka.connect.data.Date", Kind::int32, Meaning::date, Id::DATE, day},
  {"org.apache.kafka.connect.data.Time", Kind::int32, Meaning::time, Id::TIME, millisecond},
  {"org.apache.kafka.connect.data.Timestamp", Kind::int64, Meaning::timestamp, Id::TIMESTAMP_TZ, millisecond},
  {"io.debezium.time.Date", Kind::int32, Meaning::date, Id::DATE, day},
  {"io.debezium.time.Time", Kind::int32, Meaning::time, Id::TIME, millisecond},
  {"io.debezium.time.MicroTime", Kind::int64, Meaning::time, Id::TIME, microsecond},
  {"io.debezium.time.NanoTime", Kind::int64, Meaning::time, Id::TIME_NS},
  {"io.debezium.time.Timestamp", Kind::int64, Meaning::local_timestamp, Id::TIMESTAMP, millisecond},
  {"io.debezium.time.MicroTimestamp", Kind::int64, Meaning::local_timestamp, Id::TIMESTAMP, microsecond},
  {"io.debezium.time.NanoTimestamp", Kind::int64, Meaning::local_timestamp, Id::TIMESTAMP_NS},
  {"io.debezium.time.ZonedTimestamp", Kind::string, Meaning::timestamp, Id::TIMESTAMP_TZ, microsecond},
  {"io.debezium.time.ZonedTime", Kind::string, Meaning::zoned_time, Id::TIME_TZ},
  {"io.debezium.data.Uuid", Kind::string, Meaning::uuid, Id::UUID},
  {"io.debezium.data.Json", Kind::string, Meaning::json, Id::VARCHAR},
};
// clang-format on

/// By `Kind`. A column needs a type even if it is always NULL.
constexpr Id plain_columns[] = {Id::VARCHAR, Id::BOOLEAN, Id::INTEGER, Id::BIGINT, Id::FLOAT,
                                Id::DOUBLE,  Id::BLOB,    Id::VARCHAR, Id::BLOB,   Id::VARCHAR};

bool apply_annotation(ByteView name, Type& type) {
  for (const Annotation& annotation : annotations) {
    if (annotation.name != name || annotation.kind != type.kind) continue;
    const size_t due_bytes = annotation.meaning == Meaning::uuid ? 16 : 12;
    if (type.kind == Kind::fixed && type.fixed_bytes != due_bytes) continue;
    type.meaning = annotation.meaning;
    type.column = type.meaning == Meaning::json ? LogicalType::JSON() : annotation.column;
    type.unit_ns = annotation.unit_ns;
    return true;
  }
  return false;
}

bool apply_decimal(Type& type) {
  const Json& properties = type.properties;
  if (properties.string_at("logicalType") != "decimal") return false;
  const int32_t precision = properties.count_at("precision");
  const int32_t scale = properties.find("scale") != nullptr ? properties.count_at("scale") : 0;
  if (precision < 1 || precision > Decimal::max_digits || scale < 0 || scale > precision) {
    return false;
  }
  const double room = (8.0 * static_cast<double>(type.fixed_bytes) - 1) * std::log10(2.0);
  if (type.kind != Kind::bytes && (type.kind != Kind::fixed || precision > room)) return false;

  type.meaning = Meaning::decimal;
  type.precision = precision;
  type.scale = scale;
  const ByteView integer = scale == 0 ? properties.string_at("weir.type") : "";
  if (integer == "uint64" && precision == 20) {
    type.column = Id::UBIGINT;
  } else if (integer == "int128" && precision == 39) {
    type.column = Id::HUGEINT;
  } else {
    type.column = precision <= 38 ? LogicalType::DECIMAL(precision, scale) : Id::VARCHAR;
  }
  return true;
}

template <typename Integer>
constexpr std::pair<__int128, __int128> range_of = {std::numeric_limits<Integer>::min(),
                                                    std::numeric_limits<Integer>::max()};

/// DuckDB keeps the extremes of a date or a timestamp for its infinities, and cannot take apart a
/// timestamp before the first whole day.
std::pair<__int128, __int128> bounds_of(const Type& type) {
  const int64_t units_in_day = day / type.column_unit_ns;
  switch (type.column.id()) {
    case Id::TINYINT:
      return range_of<int8_t>;
    case Id::SMALLINT:
      return range_of<int16_t>;
    case Id::INTEGER:
      return range_of<int32_t>;
    case Id::BIGINT:
      return range_of<int64_t>;
    case Id::UTINYINT:
      return range_of<uint8_t>;
    case Id::USMALLINT:
      return range_of<uint16_t>;
    case Id::UINTEGER:
      return range_of<uint32_t>;
    case Id::UBIGINT:
      return range_of<uint64_t>;
    case Id::DECIMAL:
      return {1 - power_of_ten(type.precision), power_of_ten(type.precision) - 1};
    case Id::DATE:
      return {-INT32_MAX + 1, INT32_MAX - 1};
    case Id::TIME:
    case Id::TIME_NS:
      return {0, units_in_day};
    case Id::TIMESTAMP:
    case Id::TIMESTAMP_TZ:
    case Id::TIMESTAMP_NS:
      return {INT64_MIN / units_in_day * units_in_day, INT64_MAX - 1};
    default:
      return range_of<__int128>;
  }
}

bool is_list_of_entries(const Type& type) {
  if (type.kind != Kind::array || type.properties.string_at("logicalType") != "map") return false;
  const std::vector<Field>& fields = type.parts[0]->fields;
  // A record that is still being parsed has more places than fields.
  return type.parts[0]->places.size() == 2 && fields.size() == 2 && fields[0].name == "key" &&
         fields[1].name == "value" && fields[0].type->kind != Kind::choice &&
         !fields[0].type->is_empty;
}

}  // namespace

ByteView Field::key() const {
  const Json* given = properties.find("weir.name");
  return given != nullptr && given->is(Json::Kind::string) ? given->text : name;
}

ByteView Type::short_name() const {
  return is_named() ? without_namespace(name) : kind_names[std::to_underlying(kind)];
}

std::string Type::label() const {
  std::string text(kind_names[std::to_underlying(kind)]);
  if (is_named()) absl::StrAppend(&text, " ", name);
  if (kind == Kind::fixed) absl::StrAppend(&text, " of ", fixed_bytes, " bytes");
  if (meaning == Meaning::decimal) {
    absl::StrAppend(&text, " as decimal(", precision, ",", scale, ")");
  } else if (is_scalar() && column != plain_columns[std::to_underlying(kind)]) {
    absl::StrAppend(&text, " as ", column.ToString());
  }
  return text;
}

std::optional<size_t> Type::null_branch() const {
  for (size_t index = 0; kind == Kind::choice && index < parts.size(); ++index) {
    if (parts[index]->kind == Kind::null) return index;
  }
  return std::nullopt;
}

const Type& Type::without_null() const {
  if (kind != Kind::choice || parts.empty() || is_variant()) return *this;
  return *(parts.front()->kind == Kind::null ? parts.back() : parts.front());
}

ByteView namespace_of(ByteView full_name) {
  const size_t dot = full_name.rfind('.');
  return full_name.substr(0, dot == ByteView::npos ? 0 : dot);
}

ByteView without_namespace(ByteView full_name) {
  return full_name.substr(full_name.rfind('.') + 1);
}

void interpret(Type& type) {
  if (is_list_of_entries(type)) type.meaning = Meaning::entries;
  if (!type.is_scalar()) return;
  type.is_empty = type.kind == Kind::null || (type.kind == Kind::fixed && type.fixed_bytes == 0);
  type.column = plain_columns[std::to_underlying(type.kind)];
  if (!apply_decimal(type)) {
    for (const ByteView key : {"weir.type", "logicalType", "connect.name", "connect.type"}) {
      if (apply_annotation(type.properties.string_at(key), type)) break;
    }
  }
  if (type.unit_ns > 1) type.column_unit_ns = type.meaning == Meaning::date ? day : microsecond;
  std::tie(type.least, type.greatest) = bounds_of(type);
}

const Type& plain_string() {
  static const Type type{.kind = Kind::string, .column = Id::VARCHAR};
  return type;
}

}  // namespace weir::avro
