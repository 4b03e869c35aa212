#include "sql_streams/suggestion.hpp"

#include <duckdb/common/string_util.hpp>
#include <ranges>

namespace weir::sql_streams {
namespace {

constexpr size_t max_compared_bytes = 250;
constexpr size_t max_compared_tables = 1000;
constexpr size_t max_other_schemas = 100;
constexpr size_t max_tables_of_other_schema = 50;
constexpr double other_schema_penalty = 0.2;

/// With a letter left out, added, replaced, or swapped with the next.
std::vector<std::string> one_slip_from(const std::string& name) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789._-";
  std::vector<std::string> near;
  for (size_t place = 0; place <= name.size(); ++place) {
    near.push_back(std::string(name).erase(place, 1));
    for (const char letter : letters) {
      near.push_back(std::string(name).insert(place, 1, letter));
      near.push_back(std::string(name).replace(place, 1, 1, letter));
    }
    if (place + 1 >= name.size()) continue;
    std::string& swapped = near.emplace_back(name);
    std::swap(swapped[place], swapped[place + 1]);
  }
  return near;
}

}  // namespace

Suggestion suggest_table(const TableNames& names, const std::string& schema,
                         const std::string& mistyped) {
  Suggestion best;
  if (mistyped.size() > max_compared_bytes) return best;
  const auto consider = [&](const std::string& home, const std::string& table) {
    double score = duckdb::StringUtil::SimilarityRating(table, mistyped);
    if (home != schema && score < 1) score -= other_schema_penalty;
    if (score > best.score) best = {home == schema ? table : home + "." + table, score};
  };

  const std::vector<NamedStream> first = names.tables(schema, {.limit = max_compared_tables});
  for (const NamedStream& named : first) consider(schema, named.table);
  if (first.size() == max_compared_tables) {
    for (const std::string& table : one_slip_from(mistyped)) {
      if (names.listed_as(schema, table)) consider(schema, table);
    }
  }
  for (const std::string& other : names.walk_schemas() | std::views::take(max_other_schemas)) {
    if (other == schema) continue;
    if (names.listed_as(other, mistyped)) consider(other, mistyped);
    for (const NamedStream& named : names.tables(other, {.limit = max_tables_of_other_schema}))
      consider(other, named.table);
  }
  return best;
}

}  // namespace weir::sql_streams
