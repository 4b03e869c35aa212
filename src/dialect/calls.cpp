#include "dialect/calls.hpp"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <duckdb/common/enums/date_part_specifier.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/functions.hpp"
#include "dialect/json_arrows.hpp"
#include "dialect/set_functions.hpp"
#include "dialect/syntax.hpp"
#include "dialect/text_functions.hpp"

namespace weir::sql {
namespace {

using duckdb::FunctionExpression;
using duckdb::LogicalType;

struct Synonym {
  std::string_view postgres;
  std::string_view duckdb;
};

// clang-format off
constexpr Synonym function_synonyms[] = {
    {"btrim", "trim"}, {"every", "bool_and"}, {"uuid_generate_v4", "gen_random_uuid"},
    {"justify_interval", "normalized_interval"}, {"statement_timestamp", "now"},
    {"json_typeof", "jsonb_typeof"},
    {"json_populate_record", "jsonb_populate_record"}, {"json_strip_nulls", "jsonb_strip_nulls"}, {"current_timestamp", "weir_rounded_now"},
    {"cardinality", "weir_cardinality"}, {"row_to_json", "weir_row_to_json"},
    {"string_to_array", "weir_string_to_array"}, {"round", "weir_round"}, {"trunc", "weir_trunc"},
    {"floor", "weir_floor"}, {"ceil", "weir_ceil"}, {"ceiling", "weir_ceil"}};

/// Those that DuckDB has with one argument.
constexpr Synonym binary_synonyms[] = {
    {"array_length", "array_upper"}, {"decode", "weir_decode"}, {"encode", "weir_encode"},
    {"to_timestamp", "weir_to_timestamp"}};

/// Those that DuckDB has with two arguments at most.
constexpr Synonym longer_synonyms[] = {
    {"array_to_string", "weir_array_to_string"}, {"json_extract_path", "jsonb_extract_path"},
    {"json_extract_path_text", "jsonb_extract_path_text"}};

constexpr Synonym operator_functions[] = {
    {json_arrow, "weir_arrow"}, {json_text_arrow, "weir_text_arrow"},
    {"`>", "weir_jsonb_path"}, {"`>>", "weir_jsonb_path_text"}, {"`-", "jsonb_delete_path"},
    {"`", "jsonb_exists"}, {"`|", "jsonb_exists_any"}, {"`&", "jsonb_exists_all"},
    {"||", "weir_concatenate"}, {"@>", "weir_contains"}, {"<@", "weir_contained"}};

/// Each is a function of the list of its rows.
constexpr Synonym listing_aggregates[] = {
    {"json_agg", "weir_list_to_json"}, {"jsonb_agg", "to_jsonb"},
    {"json_object_agg", "weir_pairs_to_json"}, {"jsonb_object_agg", "weir_pairs_to_jsonb"}};
// clang-format on

std::string_view meaning_in(std::span<const Synonym> synonyms, std::string_view name) {
  const auto found = std::ranges::find(synonyms, name, &Synonym::postgres);
  return found != synonyms.end() ? found->duckdb : "";
}

/// As the second argument of DuckDB's own `decode` does.
bool names_error_handling(const std::string& text) {
  constexpr std::string_view modes[] = {"ignore", "replace", "strict"};
  return std::ranges::contains(modes, to_lower(text));
}

/// DuckDB gives most fields as integers, which drops fractions of a second and makes `/` truncate.
void widen_date_part(ExpressionSlot& slot, FunctionExpression& function, bool is_extract) {
  using enum duckdb::DatePartSpecifier;
  auto field = INVALID;
  if (!duckdb::TryGetDatePartSpecifier(text_at(function, 0), field)) return;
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

/// The aggregate keeps its DISTINCT, its ORDER BY and its FILTER.
void aggregate_by_list(ExpressionSlot& slot, FunctionExpression& function,
                       std::string_view finish) {
  const bool takes_pairs = function.function_name.contains("object");
  if (function.children.size() != (takes_pairs ? 2 : 1)) return;
  if (takes_pairs) {
    function.children[0] =
        call("row", std::move(function.children[0]), std::move(function.children[1]));
    function.children.pop_back();
  }
  function.function_name = "list";
  ExpressionSlot rows = function.Copy();
  rows->ClearAlias();
  replace(slot, call(std::string(finish), std::move(rows)));
}

}  // namespace

std::string_view function_of_operator(std::string_view name) {
  return meaning_in(operator_functions, name);
}

void adapt_call(ExpressionSlot& slot, std::string_view source) {
  auto& function = slot->Cast<FunctionExpression>();
  if (!function.schema.empty() && function.schema != "main") return;
  std::string& name = function.function_name;
  const bool is_binary = function.children.size() == 2;
  if (const auto synonym = meaning_in(function_synonyms, name); !synonym.empty()) {
    name = synonym;
  } else if (const auto longer = meaning_in(longer_synonyms, name);
             function.children.size() > 2 && !longer.empty()) {
    name = longer;
  } else if (const auto other = meaning_in(binary_synonyms, name);
             is_binary && !other.empty() && !names_error_handling(text_at(function, 1))) {
    name = other;
    // DuckDB's gives the digest in hexadecimal, and PostgreSQL's gives its bytes.
    const auto* inner = as<FunctionExpression>(*function.children[0]);
    if (name == "weir_encode" && inner != nullptr && inner->function_name == "sha256") {
      function.children[0] = call("unhex", std::move(function.children[0]));
    }
  } else if (const auto finish = meaning_in(listing_aggregates, name); !finish.empty()) {
    aggregate_by_list(slot, function, finish);
  } else if (name == "date_part" && is_binary) {
    widen_date_part(slot, function, tokens_at(function, source).next().is("extract"));
  } else if (name == "timezone" && is_binary) {
    function.children[0] = call(zone_name_function, std::move(function.children[0]));
  } else if (name == "txid_current" || name == "pg_current_xact_id") {
    raise(refuse(Condition::feature_not_supported,
                 "{} is not supported: transactions have no ids; now() tells when one began",
                 name));
  } else if (name == "format") {
    const std::string pattern = text_at(function, 0);
    if (pattern.empty() || is_percent_pattern(pattern)) name = format_function;
  } else if (name == "substring" && is_binary &&
             text_at(function, 1).find_first_not_of("-0123456789") != std::string::npos) {
    name = "weir_substring_matching";
  } else if (name == "regexp_replace" && text_at(function, 2).contains("\\&")) {
    function.children[2] = text_constant(
        absl::StrReplaceAll(text_at(function, 2), {{R"(\\)", R"(\\)"}, {R"(\&)", R"(\0)"}}));
  } else {
    adapt_set_function(slot);
  }
}

}  // namespace weir::sql
