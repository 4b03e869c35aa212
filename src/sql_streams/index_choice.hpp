#pragma once

#include <map>

#include "sql_streams/pushed_filters.hpp"
#include "tables/reader.hpp"

namespace weir::sql_streams {

/// Searches of one index that find every row which some filters let through, and perhaps more.
class IndexChoice {
 public:
  /// By the place of their column in the table.
  using Filters = std::map<size_t, const duckdb::TableFilter*>;

  IndexChoice(const tables::Table& table, const Filters& filters);

  /// Whether it is better than reading the whole table.
  [[nodiscard]] bool is_narrow() const { return !equal_.empty() || least_ || greatest_; }
  [[nodiscard]] size_t index() const { return index_; }
  [[nodiscard]] size_t search_count() const { return search_count_; }
  /// No two find the same row. It is valid until the next call.
  [[nodiscard]] tables::Search search(size_t number);

 private:
  size_t index_ = 0;
  /// The values that each of the first parts may have.
  std::vector<rows::Row> equal_;
  std::optional<rows::Datum> least_;
  std::optional<rows::Datum> greatest_;
  size_t search_count_ = 1;
  rows::Row key_;
};

}  // namespace weir::sql_streams
