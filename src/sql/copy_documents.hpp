#pragma once

#include <span>

#include "sql/block_loader.hpp"

namespace weir::sql {

/// Writes documents that have only their text so far. `columns` has the system columns that came
/// before each, and the plan's options may name fields to take a key or a timestamp from.
[[nodiscard]] std::expected<void, Misfit> write_documents(const LoadPlan& plan,
                                                          duckdb::DataChunk& columns,
                                                          std::span<ingest::Document> documents,
                                                          ingest::RowEncoder& encoder);

}  // namespace weir::sql
