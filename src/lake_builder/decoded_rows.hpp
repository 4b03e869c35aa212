#pragma once

#include "lake_builder/file_series.hpp"
#include "lake_builder/tasks.hpp"

namespace weir::lake_builder {

/// What the records of some rows were like.
struct Findings {
  /// As in `lake::File`.
  bool is_regular = true;
  bool names_unknown_schema = false;
  /// When a transaction became visible depends on other partitions, so it is not stored.
  bool has_transactions = false;
};

/// Decodes the spans' records into the series. Blocks, and may throw as DuckDB does.
[[nodiscard]] Result<Findings> decode_rows(duckdb::ClientContext& context, const Material& material,
                                           std::span<const Span> spans, FileSeries& series);

}  // namespace weir::lake_builder
