#pragma once

#include <cstdint>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <optional>

namespace duckdb {
struct interval_t;
}

/// The functions behind `tumble`, `hop` and `session`. Windows are aligned to the start of 1970 in
/// UTC.
namespace weir::sql {

class SystemCatalog;

/// (time, size): the start of the window that has the time.
constexpr const char* window_start_function = "weir_window_start";
/// (start, size)
constexpr const char* window_end_function = "weir_window_end";
/// (time, slide, size): a list of the starts of the windows that have the time.
constexpr const char* hop_starts_function = "weir_hop_starts";
/// (time, gap): marks a session in a view's query, and is never run.
constexpr const char* session_gap_function = "weir_session_gap";
/// Stands for `now()` in a view's query, and is never run.
constexpr const char* clock_function = "weir_clock";

/// In microseconds. Nothing if it has months, or is over a thousand years.
[[nodiscard]] std::optional<int64_t> fixed_length(const duckdb::interval_t& interval);

void install_time_windows(const SystemCatalog& catalog);

/// Whether the same arguments may give another result later. DuckDB does not mark all that may.
[[nodiscard]] bool can_change(const duckdb::BoundFunctionExpression& call);

}  // namespace weir::sql
