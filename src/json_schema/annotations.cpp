#include "json_schema/annotations.hpp"

#include <re2/re2.h>

#include "json_schema/scalar_reader.hpp"

namespace weir::json_schema {

using duckdb::LogicalType;
using enum duckdb::LogicalTypeId;

std::optional<LogicalType> type_named(ByteView name) {
  static const auto names = [] {
    std::vector<std::pair<std::string, duckdb::LogicalTypeId>> table;
    for (const auto id :
         {BOOLEAN,  TINYINT,   SMALLINT,     INTEGER,      BIGINT,   HUGEINT, UTINYINT, USMALLINT,
          UINTEGER, UBIGINT,   FLOAT,        DOUBLE,       VARCHAR,  BLOB,    DATE,     TIME,
          TIME_TZ,  TIMESTAMP, TIMESTAMP_NS, TIMESTAMP_TZ, INTERVAL, UUID}) {
      table.emplace_back(LogicalType(id).ToString(), id);
    }
    return table;
  }();
  for (const auto& [known, id] : names) {
    if (known == name) return LogicalType(id);
  }
  static const RE2 decimal(R"(DECIMAL\((\d\d?), ?(\d\d?)\))");
  int width = 0;
  int scale = 0;
  if (!RE2::FullMatch(name, decimal, &width, &scale) || width < 1 || width > 38 || scale > width) {
    return std::nullopt;
  }
  return LogicalType::DECIMAL(width, scale);
}

bool widens(const LogicalType& from, const LogicalType& to) {
  if (from == to) return true;
  const bool is_integer = from.IsIntegral();
  switch (to.id()) {
    case FLOAT:
      return is_integer;
    case DOUBLE:
      return is_integer || from.id() == FLOAT;
    case DECIMAL: {
      const int scale = duckdb::DecimalType::GetScale(to);
      const int whole = duckdb::DecimalType::GetWidth(to) - scale;
      if (is_integer) return range_of_integer(from).second < power_of_ten(whole);
      if (from.id() != DECIMAL) return false;
      const int earlier_scale = duckdb::DecimalType::GetScale(from);
      return earlier_scale <= scale && duckdb::DecimalType::GetWidth(from) - earlier_scale <= whole;
    }
    case TIMESTAMP:
    case TIMESTAMP_TZ:
      return from.id() == DATE || from.id() == TIMESTAMP || from.id() == TIMESTAMP_TZ;
    default:
      return is_integer && to.IsIntegral() &&
             range_of_integer(to).first <= range_of_integer(from).first &&
             range_of_integer(from).second <= range_of_integer(to).second;
  }
}

}  // namespace weir::json_schema
