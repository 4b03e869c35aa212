#pragma once

#include "row_plans/runtime.hpp"

/// The operators that keep no rows. Where an input may be null, that stands for one empty row.
namespace weir::row_plans {

[[nodiscard]] OperatorPointer one_row();
/// `input` may be null, and is given back if there are no conditions.
[[nodiscard]] OperatorPointer filter(OperatorPointer input, Expressions conditions);
/// Sets each cell to its value. `input` may be null.
[[nodiscard]] OperatorPointer project(OperatorPointer input, Expressions values,
                                      std::span<rows::Datum> cells);
/// The rows of each input in turn. They all set the same cells.
[[nodiscard]] OperatorPointer append(std::vector<OperatorPointer> inputs);
/// `values` has whole rows, one after another.
[[nodiscard]] OperatorPointer values_list(Runtime& runtime, Expressions values,
                                          std::span<rows::Datum> cells);
/// `columns` has the place in a row of each cell's value.
[[nodiscard]] OperatorPointer scan_rows(Runtime& runtime, const RowTable& table,
                                        std::vector<size_t> columns, std::span<rows::Datum> cells);

/// Runs `inner` for each row of `outer`, which may be null.
[[nodiscard]] OperatorPointer nested_loop(OperatorPointer outer, OperatorPointer inner);
/// The right side of a LEFT JOIN: the input's rows, or else one of NULLs.
[[nodiscard]] OperatorPointer or_nulls(OperatorPointer input, Carried columns);
/// That of a semi or an anti join: one row if the input has any, or if it has none.
[[nodiscard]] OperatorPointer if_exists(OperatorPointer input, bool is_wanted);

/// Either expression may be null. Before the input runs, `needed` is set to how many of its rows
/// will be read, or to NULL.
[[nodiscard]] OperatorPointer limit(OperatorPointer input, rows::ExpressionPointer count,
                                    rows::ExpressionPointer offset, rows::Datum& needed);

}  // namespace weir::row_plans
