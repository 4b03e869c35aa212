#pragma once

#include <duckdb/function/table_function.hpp>
#include <optional>
#include <set>

namespace weir::sql_streams {

/// The values that a column's filters may let through, and perhaps more. `T` is `std::string`,
/// `int64_t` for an id or a boolean, or `duckdb::Value`.
template <typename T>
struct Allowed {
  /// Both are included.
  std::optional<T> least;
  std::optional<T> greatest;
  std::optional<std::set<T>> choices;

  [[nodiscard]] bool admits(const T& value) const {
    return value >= least && (!greatest || value <= *greatest) &&
           (!choices || choices->contains(value));
  }
};

void narrow(Allowed<duckdb::Value>& allowed, const duckdb::TableFilter& filter);

/// What a query wants of a table function that takes projections and filters. Columns go by their
/// numbers in the whole table. It lasts no longer than the scan's state.
class PushedFilters {
 public:
  PushedFilters(duckdb::ClientContext& context, const duckdb::TableFunctionInitInput& input,
                const duckdb::vector<duckdb::LogicalType>& table_types);
  ~PushedFilters();

  [[nodiscard]] duckdb::ClientContext& context() const { return context_; }
  /// Those of the output.
  [[nodiscard]] const std::vector<duckdb::column_t>& columns() const { return columns_; }
  [[nodiscard]] const duckdb::vector<duckdb::LogicalType>& types() const { return types_; }
  [[nodiscard]] bool wants(size_t column) const;
  [[nodiscard]] bool has_filters() const { return !filters_.empty(); }

  /// Under ORDER BY with LIMIT, this narrows as the scan goes on.
  template <typename T>
  [[nodiscard]] Allowed<T> allowed(size_t column) const;

  /// The rows of an output chunk that pass the filters on the columns below `width`.
  [[nodiscard]] std::vector<size_t> matches(duckdb::DataChunk& chunk,
                                            size_t width = SIZE_MAX) const;

 private:
  struct Filter {
    size_t column;
    const duckdb::TableFilter* pushed;
    duckdb::unique_ptr<duckdb::Expression> expression;
  };

  duckdb::ClientContext& context_;
  std::vector<duckdb::column_t> columns_;
  duckdb::vector<duckdb::LogicalType> types_;
  std::vector<Filter> filters_;
};

}  // namespace weir::sql_streams
