#pragma once

#include "row_plans/runtime.hpp"

/// Subqueries as expressions. They run only when their value is wanted.
namespace weir::row_plans {

/// The value in `cell` at the plan's one row. No row is NULL, and a second raises 21000.
[[nodiscard]] rows::ExpressionPointer only_value(OperatorPointer plan, const rows::Datum* cell);
[[nodiscard]] rows::ExpressionPointer exists(OperatorPointer plan);
/// Computes `value` at most once in a run of the statement.
[[nodiscard]] rows::ExpressionPointer once_per_run(Runtime& runtime, rows::ExpressionPointer value);

/// `x = ANY (query)` and its kin.
struct AnyTest {
  /// The left sides, and the cells in which the plans read them.
  Expressions values;
  std::span<rows::Datum> cells;
  /// For equality: the rows that match. May be null.
  OperatorPointer matches;
  /// All the rows, and the comparison with each. With `matches`, they only tell false from NULL,
  /// and are null if that does not matter.
  OperatorPointer rows;
  rows::ExpressionPointer comparison;
  /// With `matches`: whether any row has a NULL. May be null if that does not settle the result.
  rows::ExpressionPointer has_nulls;
};
[[nodiscard]] rows::ExpressionPointer any_of(AnyTest test);

}  // namespace weir::row_plans
