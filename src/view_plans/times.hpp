#pragma once

#include "view_plans/flow.hpp"

/// What can be told about expressions of times, which are in microseconds.
namespace weir::view_plans {

/// An expression that is a column plus something between two constants, and never falls as that
/// rises.
struct Shift {
  ColumnId column;
  int64_t least = 0;
  int64_t greatest = 0;
};
[[nodiscard]] std::optional<Shift> shift_in(duckdb::ClientContext& context,
                                            const duckdb::Expression& expression);

[[nodiscard]] std::optional<Frontier> frontier_of(duckdb::ClientContext& context,
                                                  const duckdb::Expression& expression,
                                                  const Flow& flow);

/// Nothing unless it is a constant interval without months.
[[nodiscard]] std::optional<int64_t> length_of(duckdb::ClientContext& context,
                                               const duckdb::Expression& interval);

[[nodiscard]] bool reads_clock(const duckdb::Expression& expression);
/// A copy that reads the time as its only column. Null unless it rises with the time, and reads
/// nothing else.
[[nodiscard]] Expression as_clock_formula(duckdb::ClientContext& context,
                                          const duckdb::Expression& expression);

/// How far the time zone's clocks are ahead of UTC in summer, if times of this type are as they
/// show.
[[nodiscard]] int64_t clock_lead(duckdb::ClientContext& context, const LogicalType& type);

}  // namespace weir::view_plans
