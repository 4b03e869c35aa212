#include "dialect/calls.hpp"

#include <algorithm>
#include <duckdb/common/enums/date_part_specifier.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/functions.hpp"
#include "dialect/syntax.hpp"

namespace weir::sql {
namespace {

using duckdb::FunctionExpression;
using duckdb::LogicalType;

struct Synonym {
  std::string_view postgres;
  std::string_view duckdb;
};

constexpr Synonym function_synonyms[] = {{"btrim", "trim"},

                                         {"json_build_array", "json_array"},
                                         {"json_build_object", "json_object"},
                                         {"jsonb_build_array", "json_array"},
                                         {"jsonb_build_object", "json_object"},
                                         {"to_jsonb", "to_json"}};

/// Empty unless the first argument is written as a string.
std::string first_text(FunctionExpression& function) {
  if (function.children.empty()) return {};
  const auto* constant = as<duckdb::ConstantExpression>(*function.children[0]);
  return constant != nullptr && constant->value.type() == LogicalType::VARCHAR
             ? duckdb::StringValue::Get(constant->value)
             : std::string();
}

/// DuckDB gives most fields as integers, which drops fractions of a second and makes `/` truncate.
void widen_date_part(ExpressionSlot& slot, FunctionExpression& function, bool is_extract) {
  using enum duckdb::DatePartSpecifier;
  auto field = INVALID;
  if (!duckdb::TryGetDatePartSpecifier(first_text(function), field)) return;
  if (field == EPOCH || field == JULIAN_DAY) return;
  const bool has_fraction = field == SECOND || field == MILLISECONDS;
  if (has_fraction) function.children[0] = text_constant("microseconds");
  ExpressionSlot value = function.Copy();
  value->ClearAlias();
  value = cast_to(LogicalType::DECIMAL(has_fraction ? 10 : 18, 0), std::move(value));
  if (has_fraction) {
    const uint8_t places = field == SECOND ? 6 : 3;
    value = call("*", std::move(value),
                 duckdb::make_uniq<duckdb::ConstantExpression>(
                     duckdb::Value::DECIMAL(int32_t{1}, 7, places)));
  }
  replace(slot, is_extract ? std::move(value) : cast_to(LogicalType::DOUBLE, std::move(value)));
}

}  // namespace

void adapt_call(ExpressionSlot& slot, std::string_view source) {
  auto& function = slot->Cast<FunctionExpression>();
  std::string& name = function.function_name;
  if (const auto* synonym = std::ranges::find(function_synonyms, name, &Synonym::postgres);
      synonym != std::end(function_synonyms)) {
    name = synonym->duckdb;
  } else if (name == "date_part" && function.children.size() == 2) {
    widen_date_part(slot, function, tokens_at(function, source).next().is("extract"));
  } else if (name == "timezone" && function.children.size() == 2) {
    function.children[0] = call(zone_name_function, std::move(function.children[0]));
  } else if (name == "format") {
    const std::string pattern = first_text(function);
    if (function.children.size() > 1 && pattern.contains('%') && !pattern.contains('{')) {
      raise(refuse(Condition::feature_not_supported,
                   "format marks its places with braces; for %s, use printf"));
    }
  }
}

}  // namespace weir::sql
