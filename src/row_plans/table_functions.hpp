#pragma once

#include "row_plans/runtime.hpp"

namespace duckdb {
struct FunctionData;
class LogicalGet;
}  // namespace duckdb

/// The operators that make rows from arguments.
namespace weir::row_plans {

/// A user's function, which runs to its end before a row is given. `cells` has its outputs.
[[nodiscard]] OperatorPointer scan_routine(Runtime& runtime, tables::RoutineHandle routine,
                                           Expressions arguments, std::span<rows::Datum> cells);

/// Whether `scan` calls a function of DuckDB's whose rows depend on its arguments alone.
[[nodiscard]] bool is_generator(const duckdb::LogicalGet& scan);
/// Runs one such. `cells` has the columns that `scan` gives.
[[nodiscard]] OperatorPointer scan_generator(Runtime& runtime, duckdb::LogicalGet& scan,
                                             std::shared_ptr<duckdb::FunctionData> bind_data,
                                             Expressions arguments,
                                             const duckdb::vector<duckdb::LogicalType>& types,
                                             std::span<rows::Datum> cells);

/// The elements of the lists, side by side. The shorter ones end in NULLs.
[[nodiscard]] OperatorPointer unnest(Runtime& runtime, Tuple lists, std::span<rows::Datum> cells);

}  // namespace weir::row_plans
