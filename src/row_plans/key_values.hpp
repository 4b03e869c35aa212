#pragma once

#include "rows/expression.hpp"

/// Turns a value that a column is compared with, after a cast of the column, into one of the
/// column's own type, for a search of an index. It is NULL if no row can match.
namespace weir::row_plans {

enum class Comparison { equal, at_least, above, at_most, below };

enum class KeyFit {
  none,
  same,
  /// Integers and numerics. The search finds just the rows that match, if it includes its bounds.
  narrowed,
  /// Dates and timestamps. The value is good for a bound, and the rows must still be tested.
  loosened,
};

[[nodiscard]] KeyFit key_fit(const duckdb::LogicalType& compared,
                             const duckdb::LogicalType& column);

[[nodiscard]] rows::ExpressionPointer narrow_key(rows::ExpressionPointer value,
                                                 const duckdb::LogicalType& compared,
                                                 const duckdb::LogicalType& column,
                                                 Comparison comparison);

/// `has_offset` says whether the session's time zone is other than UTC.
[[nodiscard]] rows::ExpressionPointer loosen_key(rows::ExpressionPointer value,
                                                 const duckdb::LogicalType& compared,
                                                 const duckdb::LogicalType& column, bool is_least,
                                                 bool has_offset);

}  // namespace weir::row_plans
