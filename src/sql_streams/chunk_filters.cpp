#include "sql_streams/chunk_filters.hpp"

#include <algorithm>
#include <duckdb/storage/table/column_segment.hpp>

namespace weir::sql_streams {

ChunkFilters::ChunkFilters(duckdb::ClientContext& context,
                           duckdb::optional_ptr<duckdb::TableFilterSet> filters) {
  if (!filters) return;
  for (const auto& [place, filter] : filters->filters) {
    filters_.push_back({place, *filter, duckdb::TableFilterState::Initialize(context, *filter)});
  }
}

const duckdb::TableFilter* ChunkFilters::on(size_t place) const {
  const auto found = std::ranges::find(filters_, place, &Filter::place);
  return found == filters_.end() ? nullptr : &found->test;
}

void ChunkFilters::apply(duckdb::DataChunk& rows, std::span<const size_t> filtered) {
  duckdb::SelectionVector passing;
  duckdb::idx_t count = rows.size();
  for (const auto& [place, test, state] : filters_) {
    if (count == 0 || std::ranges::contains(filtered, place)) continue;
    duckdb::UnifiedVectorFormat values;
    rows.data[place].ToUnifiedFormat(rows.size(), values);
    duckdb::ColumnSegment::FilterSelection(passing, rows.data[place], values, test, *state,
                                           rows.size(), count);
  }
  if (count == 0) {
    rows.SetCardinality(0);
  } else if (count < rows.size()) {
    rows.Slice(passing, count);
  }
}

}  // namespace weir::sql_streams
