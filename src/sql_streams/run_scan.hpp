#pragma once

#include "sql_streams/history_run.hpp"
#include "sql_streams/stream_table.hpp"

/// Gives the server's own queries chosen runs of a stream's history. The context must have a
/// statement, which owns what these calls make. They block, and throw as DuckDB does.
namespace weir::sql_streams {

enum class Reading {
  raw,
  /// From Parquet where that is usable.
  any,
};

/// The stream with the columns that it has at the statement's cut, or as it was at `horizon`.
[[nodiscard]] StreamTable& open_table(duckdb::ClientContext& context,
                                      const streams::StreamHandle& stream,
                                      const Horizon* horizon = nullptr);

/// From now on in the statement, `FROM weir_runs()` gives the committed records of these runs that
/// have not been trimmed, in this order and as `history` would. The table's columns are `column0`,
/// `column1` and so on, and every `SystemColumn` can be selected.
void choose_runs(duckdb::ClientContext& context, StreamTable& table, std::vector<HistoryRun> runs,
                 Reading reading);

/// `weir_runs`. It binds only after `choose_runs`.
[[nodiscard]] duckdb::TableFunction runs_function();

}  // namespace weir::sql_streams
