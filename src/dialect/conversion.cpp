#include "dialect/conversion.hpp"

#include <duckdb/common/types/datetime.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>

#include "dialect/casts.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/pg_types.hpp"
#include "dialect/query.hpp"

namespace weir::sql {
namespace {

using duckdb::hugeint_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Value;
using duckdb::Vector;

static_assert(sizeof(Interval) == sizeof(duckdb::interval_t));
static_assert(sizeof(Slice) == sizeof(duckdb::list_entry_t));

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
    {Type::text, LogicalTypeId::VARCHAR}, {Type::varchar, LogicalTypeId::VARCHAR},
    {Type::name, LogicalTypeId::VARCHAR}, {Type::character, LogicalTypeId::VARCHAR},
    {Type::bytea, LogicalTypeId::BLOB},
    {Type::date, LogicalTypeId::DATE},
    {Type::time, LogicalTypeId::TIME}, {Type::time, LogicalTypeId::TIME_NS},
    {Type::timetz, LogicalTypeId::TIME_TZ},
    {Type::timestamp, LogicalTypeId::TIMESTAMP}, {Type::timestamp, LogicalTypeId::TIMESTAMP_SEC},
    {Type::timestamp, LogicalTypeId::TIMESTAMP_MS}, {Type::timestamp, LogicalTypeId::TIMESTAMP_NS},
    {Type::timestamptz, LogicalTypeId::TIMESTAMP_TZ},
    {Type::interval, LogicalTypeId::INTERVAL},
    {Type::uuid, LogicalTypeId::UUID},
    {Type::oid, LogicalTypeId::BIGINT},
};
// clang-format on

LogicalType duckdb_type(Type type) {
  if (is_array(type)) return LogicalType::LIST(duckdb_type(element_of(type)));
  if (type == Type::json) return LogicalType::JSON();
  return std::ranges::find(type_table, type, [](const auto& row) { return row.first; })->second;
}

/// Null unless `type` is a list, of fixed length or not.
const LogicalType* listed_type(const LogicalType& type) {
  if (type.id() == LogicalTypeId::LIST) return &duckdb::ListType::GetChildType(type);
  return type.id() == LogicalTypeId::ARRAY ? &duckdb::ArrayType::GetChildType(type) : nullptr;
}

/// Numerics are given the one precision and scale that holds them all.
Value from_elements(duckdb::ClientContext& context, Type type,
                    const std::vector<Argument>& elements) {
  duckdb::vector<Value> values;
  int whole_digits = 0;
  int scale = 0;
  for (const Argument& element : elements) {
    const Value& value = values.emplace_back(to_value(context, type, element));
    if (type != Type::numeric || value.IsNull()) continue;
    const int places = duckdb::DecimalType::GetScale(value.type());
    scale = std::max(scale, places);
    whole_digits = std::max(whole_digits, duckdb::DecimalType::GetWidth(value.type()) - places);
  }
  if (whole_digits + scale > max_decimal_digits) {
    raise(refuse(Condition::numeric_value_out_of_range,
                 "the numerics of an array share one scale, at which these need over {} digits",
                 max_decimal_digits));
  }
  return Value::LIST(type == Type::numeric
                         ? LogicalType::DECIMAL(std::max(whole_digits + scale, 1), scale)
                         : duckdb_type(type),
                     std::move(values));
}

Value from_literal(duckdb::ClientContext& context, Type type, const std::string& text) {
  or_raise(check_utf8(text));
  if (type == Type::numeric) {
    const Decimal number = or_raise(parse_decimal(text));
    return Value::DECIMAL(to_hugeint(number.units), max_decimal_digits, number.scale)
        .DefaultCastAs(LogicalType::DECIMAL(number.digits(), number.scale));
  }
  if (type == array_of(Type::numeric) || type == array_of(Type::json)) {
    const Value texts = from_literal(context, array_of(Type::text), text);
    std::vector<Argument> elements;
    for (const Value& element : duckdb::ListValue::GetChildren(texts)) {
      elements.push_back(element.IsNull() ? Argument() : Literal{element.ToString()});
    }
    return from_elements(context, element_of(type), elements);
  }
  if (is_array(type) && text.starts_with('[') && text.contains('\\')) {
    // DuckDB's syntax for lists is JSON's, but for the escapes.
    return Value(text)
        .CastAs(context, LogicalType::JSON())
        .CastAs(context, duckdb_type(array_of(Type::text)))
        .CastAs(context, duckdb_type(type));
  }
  Vector source{Value(text)};
  Vector result(duckdb_type(type), 1);
  cast_text(context, source, result, 1);
  return result.GetValue(0);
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
  if (has_spare_places(type)) {
    return transcribe<hugeint_t>(source, count, storage, [=](hugeint_t units) {
      const Decimal value = Decimal{to_native(units), scale}.trimmed();
      return Number{magnitude(value.units), static_cast<uint8_t>(value.scale), value.units < 0};
    });
  }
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

/// The session's offset from UTC, if it is plain that all of `instants` have the same. No zone has
/// changed its offset and changed it back within a day.
std::optional<int64_t> shared_offset(duckdb::ClientContext& context, const ColumnValues& instants,
                                     size_t count) {
  int64_t first = infinite<int64_t>;
  int64_t last = -infinite<int64_t>;
  for (size_t row = 0; row < count; ++row) {
    if (instants.is_null(row)) continue;
    first = std::min(first, instants.at<int64_t>(row));
    last = std::max(last, instants.at<int64_t>(row));
  }
  if (first > last || Int128{last} - first > duckdb::Interval::MICROS_PER_DAY) return std::nullopt;
  int64_t ends[] = {first, last};
  Vector source(LogicalType::TIMESTAMP_TZ, duckdb::data_ptr_cast(ends));
  Vector clocks(LogicalType::TIMESTAMP, 2);
  duckdb::VectorOperations::Cast(context, source, clocks, 2);
  const auto* local = reinterpret_cast<const int64_t*>(clocks.GetData());
  return local[0] - first == local[1] - last ? std::optional(local[0] - first) : std::nullopt;
}

/// Asking ICU about each instant costs as much as all else that is done for a row.
duckdb::unique_ptr<Vector> to_local_times(duckdb::ClientContext& context, Vector& vector,
                                          const ColumnValues& instants, size_t count) {
  const std::optional<int64_t> offset = shared_offset(context, instants, count);
  if (!offset) return cast(context, vector, count, LogicalType::TIMESTAMP);
  auto clocks = duckdb::make_uniq<Vector>(LogicalType::TIMESTAMP, count);
  auto* local = reinterpret_cast<int64_t*>(clocks->GetData());
  for (size_t row = 0; row < count; ++row) {
    if (!instants.is_null(row)) local[row] = instants.at<int64_t>(row) + *offset;
  }
  return clocks;
}

}  // namespace

LogicalType oid_type() {
  LogicalType type = LogicalType::BIGINT;
  type.SetAlias("oid");
  return type;
}

LogicalType character_type() {
  LogicalType type = LogicalType::VARCHAR;
  type.SetAlias("\"char\"");
  return type;
}

LogicalType bare_numeric_type() {
  return LogicalType::DECIMAL(max_decimal_digits, bare_numeric_scale);
}

bool is_bare_numeric(const LogicalType& type) {
  return has_spare_places(type) && duckdb::DecimalType::GetScale(type) == bare_numeric_scale;
}

bool has_spare_places(const LogicalType& type) {
  uint8_t digits = 0;
  uint8_t scale = 0;
  return type.id() == LogicalTypeId::DECIMAL && type.GetDecimalProperties(digits, scale) &&
         digits == max_decimal_digits && scale >= bare_numeric_scale && scale <= max_product_scale;
}

const duckdb::vector<Value>& children_of(const Value& value) {
  switch (value.type().InternalType()) {
    case duckdb::PhysicalType::STRUCT:
      return duckdb::StructValue::GetChildren(value);
    case duckdb::PhysicalType::ARRAY:
      return duckdb::ArrayValue::GetChildren(value);
    default:
      return duckdb::ListValue::GetChildren(value);
  }
}

int32_t type_modifier(const LogicalType& type) {
  const LogicalType& element = is_array(client_type(type)) ? *listed_type(type) : type;
  if (element.id() != LogicalTypeId::DECIMAL) return -1;
  return numeric_modifier(duckdb::DecimalType::GetWidth(element),
                          duckdb::DecimalType::GetScale(element));
}

Type client_type(const LogicalType& type) {
  const auto is_scalar = [](const LogicalType& one) {
    return !one.IsJSONType() && !one.IsNested();
  };
  if (const auto* element = listed_type(type); element != nullptr && is_scalar(*element)) {
    return array_of(client_type(*element));
  }
  if (!is_scalar(type)) return Type::json;
  // The ids that stand for names, such as regclass, are sent as those names.
  if (type.HasAlias()) {
    return type == oid_type() ? Type::oid : type == character_type() ? Type::character : Type::text;
  }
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
  if (const auto* elements = std::get_if<std::vector<Argument>>(&argument)) {
    return from_elements(context, element_of(type), *elements);
  }
  return Value(element_of(type) == Type::numeric ? sample_value(type).type() : duckdb_type(type));
}

void store(duckdb::ClientContext& context, Type type, const Argument& argument, Vector& target,
           size_t row) {
  const auto* integer = std::get_if<int64_t>(&argument);
  const auto* literal = std::get_if<Literal>(&argument);
  if (integer != nullptr && target.GetType().InternalType() == duckdb::PhysicalType::INT64 &&
      target.GetType() == duckdb_type(type)) {
    duckdb::FlatVector::Validity(target).SetValid(row);
    duckdb::FlatVector::GetData<int64_t>(target)[row] = *integer;
  } else if (literal != nullptr && target.GetType() == LogicalType::VARCHAR) {
    or_raise(check_utf8(literal->text));
    duckdb::FlatVector::Validity(target).SetValid(row);
    duckdb::FlatVector::GetData<duckdb::string_t>(target)[row] =
        duckdb::StringVector::AddString(target, literal->text);
  } else {
    target.SetValue(row, to_value(context, type, argument).CastAs(context, target.GetType()));
  }
}

Value sample_value(Type type) {
  if (is_array(type)) return Value::LIST({sample_value(element_of(type))});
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

ColumnValues ColumnConverter::convert_arrays(duckdb::ClientContext& context, Vector& source,
                                             size_t count, Type type, bool is_utc) {
  const bool is_ready = source.GetType().id() == LogicalTypeId::LIST;
  if (!is_ready) {
    const LogicalType* element = listed_type(source.GetType());
    cast_ = cast(context, source, count,
                 element != nullptr ? LogicalType::LIST(*element) : duckdb_type(type));
  }
  Vector& lists = is_ready ? source : *cast_;
  if (!element_converter_) element_converter_ = std::make_unique<ColumnConverter>();
  elements_ =
      element_converter_->convert(context, duckdb::ListVector::GetEntry(lists),
                                  duckdb::ListVector::GetListSize(lists), element_of(type), is_utc);
  return {.values = lists.GetData(),
          .present = duckdb::FlatVector::Validity(lists).GetData(),
          .elements = &elements_};
}

ColumnValues ColumnConverter::convert(duckdb::ClientContext& context, Vector& source, size_t count,
                                      Type type, bool is_utc) {
  source.Flatten(count);
  if (is_array(type)) return convert_arrays(context, source, count, type, is_utc);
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
  } else if (type == Type::oid) {
    column.values = transcribe<int64_t>(vector, count, oids_,
                                        [](int64_t oid) { return static_cast<uint32_t>(oid); });
  } else if (type == Type::timestamptz) {
    if (!is_utc) local_times_ = to_local_times(context, vector, column, count);
    column.local_times =
        reinterpret_cast<const int64_t*>((is_utc ? vector : *local_times_).GetData());
  }
  return column;
}

}  // namespace weir::sql
