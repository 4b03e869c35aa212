#include "sql/conversion.hpp"

#include <duckdb/common/exception/conversion_exception.hpp>
#include <duckdb/common/types/datetime.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "sql/decimal.hpp"
#include "sql/dialect.hpp"
#include "sql/duckdb_errors.hpp"
#include "sql/kernels.hpp"
#include "sql/query.hpp"

namespace weir::sql {
namespace {

using duckdb::hugeint_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Value;
using duckdb::Vector;

static_assert(sizeof(Interval) == sizeof(duckdb::interval_t));

/// DuckDB flips this bit of a UUID, so that it sorts as a signed number.
constexpr uint64_t uuid_sign = uint64_t{1} << 63;

/// The first row of a client type names the DuckDB type that has its representation.
// clang-format off
constexpr std::pair<Type, LogicalTypeId> type_table[] = {
    {Type::boolean, LogicalTypeId::BOOLEAN},
    {Type::int2, LogicalTypeId::SMALLINT}, {Type::int2, LogicalTypeId::TINYINT},
    {Type::int2, LogicalTypeId::UTINYINT},
    {Type::int4, LogicalTypeId::INTEGER}, {Type::int4, LogicalTypeId::USMALLINT},
    {Type::int8, LogicalTypeId::BIGINT}, {Type::int8, LogicalTypeId::UINTEGER},
    {Type::float4, LogicalTypeId::FLOAT},
    {Type::float8, LogicalTypeId::DOUBLE},
    {Type::numeric, LogicalTypeId::HUGEINT}, {Type::numeric, LogicalTypeId::UHUGEINT},
    {Type::numeric, LogicalTypeId::UBIGINT}, {Type::numeric, LogicalTypeId::DECIMAL},
    {Type::text, LogicalTypeId::VARCHAR},
    {Type::bytea, LogicalTypeId::BLOB},
    {Type::date, LogicalTypeId::DATE},
    {Type::time, LogicalTypeId::TIME}, {Type::time, LogicalTypeId::TIME_NS},
    {Type::timetz, LogicalTypeId::TIME_TZ},
    {Type::timestamp, LogicalTypeId::TIMESTAMP}, {Type::timestamp, LogicalTypeId::TIMESTAMP_SEC},
    {Type::timestamp, LogicalTypeId::TIMESTAMP_MS}, {Type::timestamp, LogicalTypeId::TIMESTAMP_NS},
    {Type::timestamptz, LogicalTypeId::TIMESTAMP_TZ},
    {Type::interval, LogicalTypeId::INTERVAL},
    {Type::uuid, LogicalTypeId::UUID},
};
// clang-format on

LogicalType duckdb_type(Type type) {
  if (type == Type::json) return LogicalType::JSON();
  return std::ranges::find(type_table, type, [](const auto& row) { return row.first; })->second;
}

Value from_literal(duckdb::ClientContext& context, Type type, const std::string& text) {
  or_raise(check_utf8(text));
  if (type == Type::numeric) {
    const Decimal number = or_raise(parse_decimal(text));
    return Value::DECIMAL(to_hugeint(number.units), max_decimal_digits, number.scale)
        .DefaultCastAs(LogicalType::DECIMAL(number.digits(), number.scale));
  }
  const bool has_era = type == Type::date || type == Type::timestamp || type == Type::timestamptz;
  Value value;
  std::string error;
  if (!Value(has_era ? with_duckdb_era(text) : text)
           .TryCastAs(context, duckdb_type(type), value, &error)) {
    throw duckdb::ConversionException(error);
  }
  return value;
}

Value from_integer(Type type, int64_t value) {
  switch (type) {
    case Type::boolean:
      return Value::BOOLEAN(value != 0);
    case Type::date:
      return Value::DATE(duckdb::date_t(static_cast<int32_t>(value)));
    case Type::time:
      return Value::TIME(duckdb::dtime_t(value));
    case Type::timestamp:
      return Value::TIMESTAMP(duckdb::timestamp_t(value));
    case Type::timestamptz:
      return Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(value));
    default:
      return Value::Numeric(duckdb_type(type), value);
  }
}

/// Converts each value that is not NULL into `storage`.
template <typename Source, typename Target>
const void* transcribe(Vector& source, size_t count, std::vector<Target>& storage, auto convert) {
  const auto* values = reinterpret_cast<const Source*>(source.GetData());
  const duckdb::ValidityMask& validity = duckdb::FlatVector::Validity(source);
  storage.resize(count);
  for (size_t row = 0; row < count; ++row) {
    if (validity.RowIsValid(row)) storage[row] = convert(values[row]);
  }
  return storage.data();
}

const void* transcribe_numbers(Vector& source, size_t count, std::vector<Number>& storage) {
  const LogicalType& type = source.GetType();
  const uint8_t scale =
      type.id() == LogicalTypeId::DECIMAL ? duckdb::DecimalType::GetScale(type) : 0;
  const auto number = [=](Int128 units) { return Number{magnitude(units), scale, units < 0}; };
  switch (type.InternalType()) {
    using enum duckdb::PhysicalType;
    case INT16:
      return transcribe<int16_t>(source, count, storage, number);
    case INT32:
      return transcribe<int32_t>(source, count, storage, number);
    case INT64:
      return transcribe<int64_t>(source, count, storage, number);
    case UINT64:
      return transcribe<uint64_t>(source, count, storage, number);
    case UINT128:
      return transcribe<hugeint_t>(source, count, storage, [](hugeint_t bits) {
        return Number{static_cast<Unsigned128>(to_native(bits)), 0, false};
      });
    default:
      return transcribe<hugeint_t>(source, count, storage,
                                   [&](hugeint_t units) { return number(to_native(units)); });
  }
}

duckdb::unique_ptr<Vector> cast(duckdb::ClientContext& context, Vector& source, size_t count,
                                const LogicalType& type) {
  auto result = duckdb::make_uniq<Vector>(type, std::max<size_t>(count, STANDARD_VECTOR_SIZE));
  duckdb::VectorOperations::Cast(context, source, *result, count);
  result->Flatten(count);
  return result;
}

}  // namespace

Type client_type(const LogicalType& type) {
  if (type.IsJSONType() || type.IsNested()) return Type::json;
  const auto* row = std::ranges::find(type_table, type.id(), [](auto& row) { return row.second; });
  return row == std::end(type_table) ? Type::text : row->first;
}

Value to_value(duckdb::ClientContext& context, Type type, const Argument& argument) {
  if (const auto* literal = std::get_if<Literal>(&argument)) {
    return from_literal(context, type, literal->text);
  }
  if (const auto* integer = std::get_if<int64_t>(&argument)) return from_integer(type, *integer);
  if (const auto* real = std::get_if<double>(&argument)) {
    return type == Type::float4 ? Value::FLOAT(static_cast<float>(*real)) : Value::DOUBLE(*real);
  }
  if (const auto* bytes = std::get_if<std::string>(&argument)) return Value::BLOB_RAW(*bytes);
  if (const auto* time = std::get_if<ZonedTime>(&argument)) {
    return Value::TIMETZ({duckdb::dtime_t(time->microseconds), time->seconds_east});
  }
  if (const auto* span = std::get_if<Interval>(&argument)) {
    return Value::INTERVAL(span->months, span->days, span->microseconds);
  }
  if (const auto* uuid = std::get_if<Uuid>(&argument)) {
    return Value::UUID(hugeint_t(static_cast<int64_t>(uuid->high ^ uuid_sign), uuid->low));
  }
  return Value(type == Type::numeric ? sample_value(type).type() : duckdb_type(type));
}

Value sample_value(Type type) {
  switch (type) {
    case Type::numeric:
      return Value::DECIMAL(int16_t{1}, 1, 0);
    case Type::date:
    case Type::time:
    case Type::timestamp:
    case Type::timestamptz:
      return from_integer(type, 0);
    case Type::timetz:
      return Value::TIMETZ({duckdb::dtime_t(0), 0});
    case Type::interval:
      return Value::INTERVAL(0, 1, 0);
    case Type::uuid:
      return Value::UUID(hugeint_t(0));
    default:
      return Value("1").DefaultCastAs(duckdb_type(type));
  }
}

ColumnValues ColumnConverter::convert(duckdb::ClientContext& context, Vector& source, size_t count,
                                      Type type, bool is_utc) {
  source.Flatten(count);
  const LogicalType wanted = duckdb_type(type);
  const bool is_ready = type == Type::numeric ? client_type(source.GetType()) == Type::numeric
                                              : source.GetType() == wanted;
  if (!is_ready) cast_ = cast(context, source, count, wanted);
  Vector& vector = is_ready ? source : *cast_;
  ColumnValues column{vector.GetData(), duckdb::FlatVector::Validity(vector).GetData()};
  if (wanted.InternalType() == duckdb::PhysicalType::VARCHAR) {
    column.values = transcribe<duckdb::string_t>(vector, count, texts_, view);
  } else if (type == Type::numeric) {
    column.values = transcribe_numbers(vector, count, numbers_);
  } else if (type == Type::timetz) {
    column.values = transcribe<duckdb::dtime_tz_t>(vector, count, times_, [](auto time) {
      return ZonedTime{time.time().micros, time.offset()};
    });
  } else if (type == Type::uuid) {
    column.values = transcribe<hugeint_t>(vector, count, uuids_, [](hugeint_t bits) {
      return Uuid{static_cast<uint64_t>(bits.upper) ^ uuid_sign, bits.lower};
    });
  } else if (type == Type::timestamptz) {
    if (!is_utc) local_times_ = cast(context, vector, count, LogicalType::TIMESTAMP);
    column.local_times =
        reinterpret_cast<const int64_t*>((is_utc ? vector : *local_times_).GetData());
  }
  return column;
}

}  // namespace weir::sql
