#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/planner/table_filter.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <span>

namespace weir::sql_streams {

/// Applies the filters that DuckDB has left to a scan, each of which is on one of its columns.
/// Not thread-safe.
class ChunkFilters {
 public:
  /// The filters outlive this.
  ChunkFilters(duckdb::ClientContext& context,
               duckdb::optional_ptr<duckdb::TableFilterSet> filters);

  [[nodiscard]] bool is_empty() const { return filters_.empty(); }
  /// Null if the column has none.
  [[nodiscard]] const duckdb::TableFilter* on(size_t place) const;
  /// Leaves the rows that pass. The columns at `filtered` are known to.
  void apply(duckdb::DataChunk& rows, std::span<const size_t> filtered = {});

 private:
  struct Filter {
    size_t place;
    const duckdb::TableFilter& test;
    duckdb::unique_ptr<duckdb::TableFilterState> state;
  };

  std::vector<Filter> filters_;
};

}  // namespace weir::sql_streams
