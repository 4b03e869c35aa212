#pragma once

#include "sql_streams/scan_plan.hpp"

namespace weir::sql_streams {

/// The records that a helper query reads.
struct HelperInput {
  const ScanPlan& helped;
  ScanBounds bounds;
  std::shared_ptr<const Visibility> visibility;
};

/// A helper query's name for the table's column at this place.
[[nodiscard]] std::string helper_column(size_t place);

/// Runs a query on a scan's behalf, at its cut, with DuckDB's threads, memory limit and spilling.
/// The query can read `records`, and `befores`, which has the other row of each change event. Both
/// have every `SystemColumn`. `take` gets flat chunks. Blocks, and throws if `context` is
/// interrupted.
void run_helper(duckdb::ClientContext& context, const HelperInput& input, const std::string& query,
                const std::function<void(duckdb::DataChunk&)>& take);

/// What `records` and `befores` call. It binds only in a helper query.
[[nodiscard]] duckdb::TableFunction helper_function();

}  // namespace weir::sql_streams
