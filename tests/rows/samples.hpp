#pragma once

#include <fmt/format.h>

#include <cmath>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <random>
#include <string>
#include <vector>

#include "dialect/arithmetic.hpp"
#include "dialect/casts.hpp"
#include "dialect/decimal.hpp"
#include "dialect/functions.hpp"
#include "dialect/try_guard.hpp"
#include "rows/numbers.hpp"
#include "rows/type.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {

/// Of an instance that has the dialect, and within a transaction.
inline duckdb::ClientContext& test_context() {
  struct Instance {
    Instance() {
      sql::install_arithmetic(*database.instance);
      sql::install_rounding_guard(*database.instance);
      sql::install_casts(*database.instance);
      sql::install_functions(*database.instance);
      sql::install_try_guard(*database.instance);
      connection.Query("SET TimeZone = 'Europe/Paris'");
      connection.BeginTransaction();
    }

    duckdb::DuckDB database{nullptr};
    duckdb::Connection connection{database};
  };
  static Instance instance;
  return *instance.connection.context;
}

inline Type type_named(std::string_view name) { return Type::parse(name).value(); }

// clang-format off
constexpr const char* storable_types[] = {
    "boolean", "tinyint", "smallint", "integer", "bigint", "hugeint", "utinyint", "usmallint",
    "uinteger", "ubigint", "uhugeint", "real", "double precision", "numeric(4,1)", "numeric(9,9)",
    "numeric(18,2)", "numeric", "text", "bytea", "uuid", "date", "time", "timetz", "timestamp",
    "timestamptz", "timestamp_ns", "interval", "integer[]", "text[][]", "map(text, numeric(9,2))",
    "struct(a text, b bigint[], c struct(d real))[]"};
// clang-format on

/// Values that are often equal, NULL or at the end of their type's range.
class Samples {
 public:
  explicit Samples(uint64_t seed) : random_(seed) {}

  duckdb::Value value(const duckdb::LogicalType& type) {
    using duckdb::Value;
    using enum duckdb::LogicalTypeId;
    if (below(12) == 0) return Value(type);
    if (const auto exact = ExactType::of(type)) return number(type, *exact);
    if (type.IsNested()) return nested(type);
    switch (type.id()) {
      case BOOLEAN:
        return Value::BOOLEAN(below(2) == 0);
      case UHUGEINT:
        return Value::UHUGEINT({random_() << below(64), below(3)});
      case UUID:
        return Value::UUID(duckdb::hugeint_t(integer(), below(3)));
      case FLOAT:
        return Value::FLOAT(static_cast<float>(std::min(real(), 1e38)));
      case DOUBLE:
        return Value::DOUBLE(real());
      case VARCHAR:
        return text({"a", "b", "B", " ", "é", "\x01", "twelve bytes"});
      case BLOB:
        return Value::BLOB_RAW(text({{"\0", 1}, "\x01", "\x02", "\xff", "twelve bytes"}));
      case DATE:
        return Value::DATE(duckdb::date_t(static_cast<int32_t>(integer() % 1'000'000)));
      case TIME:
        return Value::TIME(duckdb::dtime_t(time()));
      case TIME_TZ:
        return Value::TIMETZ(
            {duckdb::dtime_t(time()), static_cast<int32_t>(integer() % 16 * 3600)});
      case INTERVAL:
        return interval();
      default:
        return to_value(Datum(below(12) == 0 ? INT64_MAX : integer() / 64), type);
    }
  }

  size_t below(size_t end) { return random_() % end; }

 private:
  int64_t integer() { return static_cast<int64_t>(random_()) >> (below(3) == 0 ? 62 : below(64)); }
  int64_t time() { return static_cast<int64_t>(below(24) * 3'600'000'000 + below(2)); }

  double real() {
    constexpr double odd[] = {0.0, -0.0, NAN, -NAN, INFINITY, -INFINITY, 1e308, 5e-324};
    return below(3) == 0 ? odd[below(std::size(odd))] : static_cast<double>(integer()) / 8;
  }

  /// DuckDB misjudges the order of intervals whose parts differ in sign.
  duckdb::Value interval() {
    const int sign = below(2) == 0 ? 1 : -1;
    return duckdb::Value::INTERVAL(
        sign * static_cast<int>(below(4) / 3), sign * static_cast<int>(below(2) * (29 + below(2))),
        sign * (below(4) == 0 ? 86'400'000'000 : std::abs(integer() / 2)));
  }

  std::string text(const std::vector<std::string_view>& pieces) {
    std::string joined;
    for (size_t left = below(16) == 0 ? 300 : below(6); left > 0; --left) {
      joined += pieces[below(pieces.size())];
    }
    return joined;
  }

  duckdb::Value number(const duckdb::LogicalType& type, const ExactType& exact) {
    const sql::Int128 choices[] = {
        exact.least,
        exact.greatest,
        integer(),
        integer() % 1000 * 5,
        integer() % 100 * sql::power_of_ten(std::max(exact.scale - 1, 0)),
        sql::Int128{integer()} * integer()};
    Datum datum;
    while (!exact.store(choices[below(std::size(choices))], datum)) {
    }
    return to_value(datum, type);
  }

  duckdb::Value nested(const duckdb::LogicalType& type) {
    using duckdb::Value;
    duckdb::vector<Value> children;
    if (type.id() == duckdb::LogicalTypeId::STRUCT) {
      for (const auto& field : duckdb::StructType::GetChildTypes(type)) {
        children.push_back(value(field.second));
      }
      return Value::STRUCT(type, children);
    }
    const bool is_map = type.id() == duckdb::LogicalTypeId::MAP;
    const auto& element =
        is_map ? duckdb::MapType::ValueType(type) : duckdb::ListType::GetChildType(type);
    duckdb::vector<Value> keys;
    for (size_t left = below(16) == 0 ? 9 : below(3); left > 0; --left) {
      children.push_back(value(element));
      keys.emplace_back(std::to_string(left));
    }
    return is_map ? Value::MAP(duckdb::LogicalType::VARCHAR, element, keys, children)
                  : Value::LIST(element, children);
  }

  std::mt19937_64 random_;
};

/// Tells apart all values that differ, even zeros, NULLs and times that DuckDB cannot print.
inline std::string spelt(const duckdb::Value& value) {
  if (value.IsNull()) return "null";
  const auto id = value.type().id();
  if (id == duckdb::LogicalTypeId::TIMESTAMP || id == duckdb::LogicalTypeId::TIMESTAMP_TZ) {
    return std::to_string(value.GetValueUnsafe<int64_t>());
  }
  return "<" + value.ToString() + ">";
}

}  // namespace weir::rows
