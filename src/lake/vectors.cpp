#include "lake/vectors.hpp"

#include <algorithm>
#include <cmath>
#include <duckdb/common/types/vector.hpp>
#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <span>

namespace weir::lake {
namespace {

using duckdb::FlatVector;
using duckdb::ListVector;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::StructVector;
using duckdb::Vector;

Kind kind_of(LogicalTypeId type) {
  switch (type) {
    case LogicalTypeId::BOOLEAN:
      return Kind::boolean;
    case LogicalTypeId::TINYINT:
    case LogicalTypeId::SMALLINT:
    case LogicalTypeId::INTEGER:
    case LogicalTypeId::UTINYINT:
    case LogicalTypeId::USMALLINT:
      return Kind::int32;
    case LogicalTypeId::BIGINT:
    case LogicalTypeId::UINTEGER:
    case LogicalTypeId::TIMESTAMP_NS:
    case LogicalTypeId::TIME_NS:
      return Kind::int64;
    case LogicalTypeId::FLOAT:
      return Kind::float32;
    case LogicalTypeId::DOUBLE:
      return Kind::float64;
    case LogicalTypeId::DATE:
      return Kind::date;
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_MS:
    case LogicalTypeId::TIMESTAMP_SEC:
      return Kind::timestamp;
    case LogicalTypeId::TIMESTAMP_TZ:
      return Kind::timestamp_with_zone;
    case LogicalTypeId::BLOB:
      return Kind::binary;
    default:
      // TIME too, since Spark cannot load a table that has Iceberg's type for it, and UUID,
      // since its filters on that type lose rows.
      return Kind::string;
  }
}

bool counts_nanoseconds(const LogicalType& type) {
  return type.id() == LogicalTypeId::TIMESTAMP_NS || type.id() == LogicalTypeId::TIME_NS;
}

void make_null(Vector& vector) {
  vector.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
  duckdb::ConstantVector::SetNull(vector, true);
}

void split_intervals(Vector& from, Vector& to, size_t rows) {
  const auto& parts = StructVector::GetEntries(to);
  const auto* const intervals = FlatVector::GetData<duckdb::interval_t>(from);
  for (size_t row = 0; row < rows; ++row) {
    FlatVector::GetData<int32_t>(*parts[0])[row] = intervals[row].months;
    FlatVector::GetData<int32_t>(*parts[1])[row] = intervals[row].days;
    FlatVector::GetData<int64_t>(*parts[2])[row] = intervals[row].micros;
  }
  for (const auto& part : parts) FlatVector::SetValidity(*part, FlatVector::Validity(from));
}

void join_intervals(Vector& from, Vector& to, size_t rows) {
  const auto& parts = StructVector::GetEntries(from);
  for (const auto& part : parts) part->Flatten(rows);
  auto* const intervals = FlatVector::GetData<duckdb::interval_t>(to);
  for (size_t row = 0; row < rows; ++row) {
    intervals[row].months = FlatVector::GetData<int32_t>(*parts[0])[row];
    intervals[row].days = FlatVector::GetData<int32_t>(*parts[1])[row];
    intervals[row].micros = FlatVector::GetData<int64_t>(*parts[2])[row];
  }
}

void convert_fields(Vector& from, Vector& to, size_t rows) {
  const auto& given = duckdb::StructType::GetChildTypes(from.GetType());
  const auto& wanted = duckdb::StructType::GetChildTypes(to.GetType());
  for (size_t place = 0; place < wanted.size(); ++place) {
    Vector& field = *StructVector::GetEntries(to)[place];
    const auto found =
        std::ranges::find(given, wanted[place].first, &std::pair<std::string, LogicalType>::first);
    if (found == given.end()) {
      make_null(field);
    } else {
      convert(*StructVector::GetEntries(from)[static_cast<size_t>(found - given.begin())], field,
              rows);
    }
    field.Flatten(rows);
  }
}

void convert_elements(Vector& from, Vector& to, size_t rows) {
  std::copy_n(FlatVector::GetData<duckdb::list_entry_t>(from), rows,
              FlatVector::GetData<duckdb::list_entry_t>(to));
  const size_t count = ListVector::GetListSize(from);
  ListVector::Reserve(to, count);
  convert(ListVector::GetEntry(from), ListVector::GetEntry(to), count);
  ListVector::GetEntry(to).Flatten(count);
  ListVector::SetListSize(to, count);
}

template <typename Number>
bool any_negative_zero(Vector& values, size_t rows) {
  const auto* const numbers = FlatVector::GetData<Number>(values);
  for (size_t row = 0; row < rows; ++row) {
    if (numbers[row] == 0 && std::signbit(numbers[row]) && !FlatVector::IsNull(values, row))
      return true;
  }
  return false;
}

}  // namespace

Field stored_as(std::string name, const LogicalType& type, bool is_inferred) {
  Field field{.name = std::move(name), .kind = kind_of(type.id())};
  const auto add = [&](Kind kind, std::string child, const LogicalType& child_type) {
    field.kind = kind;
    field.children.push_back(stored_as(std::move(child), child_type, is_inferred));
  };
  if (!type.IsNested()) field.sql_type = type.ToString();
  if (type.id() == LogicalTypeId::STRUCT) {
    for (const auto& [child, child_type] : duckdb::StructType::GetChildTypes(type)) {
      add(Kind::structure, child, child_type);
    }
  } else if (type.id() == LogicalTypeId::LIST) {
    add(Kind::list, "element", duckdb::ListType::GetChildType(type));
  } else if (type.id() == LogicalTypeId::MAP) {
    add(Kind::map, "key", duckdb::MapType::KeyType(type));
    add(Kind::map, "value", duckdb::MapType::ValueType(type));
  } else if (type.id() == LogicalTypeId::INTERVAL) {
    add(Kind::structure, "months", LogicalType::INTEGER);
    add(Kind::structure, "days", LogicalType::INTEGER);
    add(Kind::structure, "microseconds", LogicalType::BIGINT);
  } else if (type.id() == LogicalTypeId::DECIMAL) {
    field.kind = Kind::decimal;
    type.GetDecimalProperties(field.precision, field.scale);
  } else if (type.id() == LogicalTypeId::UBIGINT ||
             (type.id() == LogicalTypeId::HUGEINT && is_inferred)) {
    field.kind = Kind::decimal;
    field.precision = type.id() == LogicalTypeId::UBIGINT ? 20 : 38;
  }
  return field;
}

LogicalType stored_type(const Field& field) {
  switch (field.kind) {
    case Kind::boolean:
      return LogicalType::BOOLEAN;
    case Kind::int32:
      return LogicalType::INTEGER;
    case Kind::int64:
      return LogicalType::BIGINT;
    case Kind::float32:
      return LogicalType::FLOAT;
    case Kind::float64:
      return LogicalType::DOUBLE;
    case Kind::decimal:
      return LogicalType::DECIMAL(field.precision, field.scale);
    case Kind::date:
      return LogicalType::DATE;
    case Kind::timestamp:
      return LogicalType::TIMESTAMP;
    case Kind::timestamp_with_zone:
      return LogicalType::TIMESTAMP_TZ;
    case Kind::string:
      return LogicalType::VARCHAR;
    case Kind::binary:
      return LogicalType::BLOB;
    case Kind::list:
      return LogicalType::LIST(stored_type(field.children[0]));
    case Kind::map:
      return LogicalType::MAP(stored_type(field.children[0]), stored_type(field.children[1]));
    case Kind::structure:
      break;
  }
  duckdb::child_list_t<LogicalType> children;
  for (const Field& child : field.children) children.emplace_back(child.name, stored_type(child));
  return LogicalType::STRUCT(std::move(children));
}

void convert(Vector& from, Vector& to, size_t rows) {
  const LogicalType& given = from.GetType();
  const LogicalType& wanted = to.GetType();
  if (given == wanted) return to.Reference(from);
  // A field that was always NULL is stored as text, and may have become nested since.
  if (given.id() == LogicalTypeId::SQLNULL || wanted.id() == LogicalTypeId::SQLNULL ||
      (given.id() == LogicalTypeId::VARCHAR && wanted.IsNested())) {
    return make_null(to);
  }
  from.Flatten(rows);
  if (given.IsJSONType() || wanted.IsJSONType() || counts_nanoseconds(given) ||
      counts_nanoseconds(wanted)) {
    return to.Reinterpret(from);
  }
  if (given.id() == LogicalTypeId::INTERVAL) {
    split_intervals(from, to, rows);
  } else if (wanted.id() == LogicalTypeId::INTERVAL) {
    join_intervals(from, to, rows);
  } else if (given.id() == LogicalTypeId::STRUCT) {
    convert_fields(from, to, rows);
  } else if (given.IsNested()) {
    convert_elements(from, to, rows);
  } else {
    return duckdb::VectorOperations::DefaultCast(from, to, rows);
  }
  FlatVector::SetValidity(to, FlatVector::Validity(from));
}

bool has_negative_zero(Vector& values, size_t rows) {
  const duckdb::PhysicalType type = values.GetType().InternalType();
  const bool is_float = type == duckdb::PhysicalType::FLOAT;
  if (!is_float && type != duckdb::PhysicalType::DOUBLE && !values.GetType().IsNested())
    return false;
  values.Flatten(rows);
  if (type == duckdb::PhysicalType::LIST) {
    return has_negative_zero(ListVector::GetEntry(values), ListVector::GetListSize(values));
  }
  if (type == duckdb::PhysicalType::STRUCT) {
    return std::ranges::any_of(StructVector::GetEntries(values),
                               [&](const auto& field) { return has_negative_zero(*field, rows); });
  }
  return is_float ? any_negative_zero<float>(values, rows)
                  : any_negative_zero<double>(values, rows);
}

}  // namespace weir::lake
