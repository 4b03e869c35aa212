#pragma once

#include <deque>
#include <span>

#include "sql/target.hpp"

namespace weir::sql {

/// The rows of an INSERT's VALUES, with all that their cells refer to. The expressions are bound.
struct ValuesList {
  /// Gives the plan's given columns of `count` rows from `first` on.
  [[nodiscard]] Outcome<void> fill(duckdb::DataChunk& chunk, size_t first, size_t count) const;

  duckdb::ClientContext& context;
  const WritePlan& plan;
  std::span<const Cell> cells;
  std::span<const Type> parameter_types;
  std::span<const Argument> arguments;
  const std::deque<Scalar>& expressions;
  std::span<const duckdb::Value> subqueries;
};

}  // namespace weir::sql
