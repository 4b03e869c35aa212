#pragma once

#include <memory>
#include <optional>

#include "rows/datum.hpp"

namespace duckdb {
struct FunctionData;
}
namespace weir::tables {
struct Routine;
}

/// What a bound call means, for those who run a plan outside DuckDB.
namespace weir::sql_streams {

/// The user's function that a scalar or a table function with this bind data calls, or null.
///
/// The call has one argument for each of the routine's inputs, in their order and of their types,
/// with the defaults filled in. A scalar call gives the one output, a struct of several, or
/// `void_result_of` for none. A table function has a column for each output, or one of empty text.
/// Its arguments are never folded: they are always the columns of the `LogicalGet`'s one child, if
/// it has inputs.
[[nodiscard]] std::shared_ptr<const tables::Routine> routine_called(
    const duckdb::FunctionData* bind_data);

/// As in PostgreSQL, that is NULL if the function is in SQL, and otherwise an empty text.
[[nodiscard]] rows::Datum void_result_of(const tables::Routine& routine);

/// The volatile functions that need the transaction; see `tables/sequences.hpp`. A name is text, a
/// value is BIGINT, and a NULL argument gives NULL. `setval` has two or three arguments.
enum class TransactionFunction {
  nextval,
  currval,
  lastval,
  setval,
  serial_sequence,
  trigger_depth
};

[[nodiscard]] std::optional<TransactionFunction> transaction_function_called(
    const duckdb::FunctionData* bind_data);

}  // namespace weir::sql_streams
