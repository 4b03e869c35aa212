#include "files/column_type.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <limits>

namespace weir::files {
namespace {

constexpr auto names_by_kind = std::to_array<std::pair<Kind, std::string_view>>({
    {Kind::boolean, "BOOLEAN BOOL"},
    {Kind::integer,
     "TINYINT SMALLINT INTEGER INT BIGINT HUGEINT INT2 INT4 INT8 UTINYINT USMALLINT UINTEGER "
     "UBIGINT"},
    {Kind::decimal, "DECIMAL NUMERIC"},
    {Kind::floating, "DOUBLE FLOAT REAL FLOAT4 FLOAT8"},
    {Kind::text, "VARCHAR TEXT STRING CHAR CHARACTER"},
    {Kind::date, "DATE"},
    {Kind::time, "TIME"},
    {Kind::timestamp, "TIMESTAMP TIMESTAMP_NS DATETIME"},
    {Kind::timestamptz, "TIMESTAMPTZ"},
    {Kind::blob, "BLOB BYTEA"},
    {Kind::json, "JSON JSONB STRUCT MAP"},
});

Kind kind_named(std::string_view sql) {
  const std::string name = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(sql));
  const std::string first_word = name.substr(0, name.find_first_of(" ("));
  if (name.ends_with(']')) return Kind::json;
  if (name.ends_with("WITH TIME ZONE")) {
    return first_word == "TIMESTAMP" ? Kind::timestamptz : Kind::other;
  }
  for (const auto& [kind, names] : names_by_kind) {
    for (const std::string_view known : absl::StrSplit(names, ' ')) {
      if (known == first_word) return kind;
    }
  }
  return Kind::other;
}

ColumnType widen_numbers(const ColumnType& left, const ColumnType& right) {
  const int whole_digits = std::max(left.whole_digits, right.whole_digits);
  const int scale = std::max(left.scale, right.scale);
  if (left.kind == Kind::integer && right.kind == Kind::integer) {
    const auto is_huge = [](const ColumnType& type) {
      return type.sql == "HUGEINT" || type.sql == "UBIGINT";
    };
    return {Kind::integer, is_huge(left) || is_huge(right) ? "HUGEINT" : "BIGINT", whole_digits};
  }
  if (left.kind == Kind::floating || right.kind == Kind::floating) {
    // pandas writes whole numbers as doubles if one is missing. The server refuses any that it
    // would have to round.
    const bool fits = left.sql == "BIGINT" || right.sql == "BIGINT" ||
                      whole_digits + scale <= std::numeric_limits<double>::digits10;
    return ColumnType::named(fits ? "DOUBLE" : "VARCHAR");
  }
  if (whole_digits + scale > max_decimal_digits) return ColumnType::named("VARCHAR");
  return ColumnType::decimal(whole_digits, scale);
}

}  // namespace

ColumnType ColumnType::named(std::string sql) {
  const Kind kind = kind_named(sql);
  return {kind, std::move(sql)};
}

ColumnType ColumnType::decimal(int whole_digits, int scale) {
  // Up to 18 digits are held in 64 bits, and are quicker.
  const int precision = whole_digits + scale <= 15 ? 18 : max_decimal_digits;
  return {Kind::decimal, fmt::format("DECIMAL({},{})", precision, scale), whole_digits, scale};
}

ColumnType widen(const ColumnType& left, const ColumnType& right) {
  if (left.kind == Kind::unknown) return right;
  if (right.kind == Kind::unknown) return left;
  if (left == right) return left.whole_digits >= right.whole_digits ? left : right;
  if (is_numeric(left.kind) && is_numeric(right.kind)) return widen_numbers(left, right);
  const auto is_local = [](Kind kind) { return kind == Kind::date || kind == Kind::timestamp; };
  if (is_local(left.kind) && is_local(right.kind)) {
    return left.kind == Kind::date || right.sql == "TIMESTAMP_NS" ? right : left;
  }
  return ColumnType::named(left.kind == Kind::json || right.kind == Kind::json ? "JSON"
                                                                               : "VARCHAR");
}

}  // namespace weir::files
