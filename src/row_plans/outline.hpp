#pragma once

#include <duckdb/planner/bound_statement.hpp>

#include "row_plans/bound_tree.hpp"

namespace weir::row_plans {

/// What holds of a bound query however it is run.
struct Outline {
  /// A column that is just a table's or a variable has the type that it was declared with.
  std::vector<rows::Field> columns;
  std::vector<bool> is_literal;
  /// Its reads of tables have no partition keys, and those of streams are left out.
  Footprint footprint;
};

[[nodiscard]] Outline outline_of(const duckdb::BoundStatement& query);

}  // namespace weir::row_plans
