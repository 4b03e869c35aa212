#pragma once

#include "row_plans/runtime.hpp"

namespace duckdb {
class BoundAggregateExpression;
}

namespace weir::row_plans {

/// One aggregate function's states, for groups that are numbered from 0.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  virtual void add_group() = 0;
  virtual void update(size_t group, Cells arguments) = 0;
  /// Once for each group, after all updates.
  [[nodiscard]] virtual rows::Datum finish(size_t group) = 0;
  virtual void clear() = 0;
};

/// It leaves DISTINCT, FILTER and ORDER BY to its caller. The common functions run natively, and
/// the others are DuckDB's.
[[nodiscard]] std::unique_ptr<Accumulator> make_accumulator(
    Runtime& runtime, const duckdb::BoundAggregateExpression& call);

}  // namespace weir::row_plans
