#include "sql_streams/index_choice.hpp"

#include "rows/vectors.hpp"

namespace weir::sql_streams {
namespace {

/// Lists of values for several columns multiply.
constexpr size_t most_searches = 100'000;

using AllowedValues = std::map<size_t, Allowed<duckdb::Value>>;

/// How the filters narrow one index.
struct IndexFit {
  std::vector<const std::set<duckdb::Value>*> equal;
  const Allowed<duckdb::Value>* range = nullptr;
  size_t search_count = 1;
  /// The greater the better.
  std::tuple<bool, size_t, int> merit;
};

IndexFit fit_of(const tables::Index& index, const AllowedValues& allowed) {
  IndexFit fit;
  if (!index.predicate.empty()) return fit;
  for (const tables::Index::Part& part : index.parts) {
    const auto found = part.column ? allowed.find(*part.column) : allowed.end();
    if (found == allowed.end()) break;
    const Allowed<duckdb::Value>& values = found->second;
    if (!values.choices || fit.search_count * values.choices->size() > most_searches) {
      fit.range = &values;
      break;
    }
    fit.search_count *= values.choices->size();
    fit.equal.push_back(&*values.choices);
  }
  const int bounds =
      fit.range == nullptr ? 0 : (fit.range->least ? 1 : 0) + (fit.range->greatest ? 1 : 0);
  fit.merit = {index.is_unique && fit.equal.size() == index.parts.size(), fit.equal.size(), bounds};
  return fit;
}

}  // namespace

IndexChoice::IndexChoice(const tables::Table& table, const Filters& filters) {
  AllowedValues allowed;
  for (const auto& [column, filter] : filters) {
    // Comparisons of nested values treat the NULLs inside them differently from an index.
    if (table.columns[column].type.logical.IsNested()) continue;
    Allowed<duckdb::Value>& values = allowed[column];
    narrow(values, *filter);
    if (values.least && values.greatest && !(*values.least < *values.greatest)) {
      values.choices = {*values.least};
    }
  }
  IndexFit best;
  for (size_t place = 0; place < table.indexes.size(); ++place) {
    IndexFit fit = fit_of(table.indexes[place], allowed);
    if (fit.merit <= best.merit) continue;
    best = std::move(fit);
    index_ = place;
  }
  search_count_ = best.search_count;
  for (const std::set<duckdb::Value>* choices : best.equal) {
    rows::Row& values = equal_.emplace_back();
    for (const duckdb::Value& value : *choices) values.push_back(rows::to_datum(value));
  }
  if (best.range == nullptr) return;
  least_ = best.range->least.transform(rows::to_datum);
  greatest_ = best.range->greatest.transform(rows::to_datum);
}

tables::Search IndexChoice::search(size_t number) {
  key_.resize(equal_.size());
  for (size_t part = equal_.size(); part-- > 0; number /= equal_[part].size()) {
    key_[part] = equal_[part][number % equal_[part].size()];
  }
  return {.index = index_,
          .equal = key_,
          .least = {least_ ? &*least_ : nullptr},
          .greatest = {greatest_ ? &*greatest_ : nullptr}};
}

}  // namespace weir::sql_streams
