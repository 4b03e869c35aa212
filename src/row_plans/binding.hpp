#pragma once

#include <duckdb/planner/binder.hpp>
#include <set>

#include "row_plans/inputs.hpp"
#include "row_plans/machine_state.hpp"

namespace weir::row_plans {

/// A query as DuckDB's binder leaves it: typed, and not yet optimised. Subqueries are still whole.
class BoundQuery {
 public:
  /// The arguments outlive it.
  BoundQuery(Machine& machine, duckdb::unique_ptr<duckdb::SQLStatement> tree, std::string_view text,
             Scope& scope);

  /// The tree that was bound, to be bound again, and its inputs.
  [[nodiscard]] std::pair<duckdb::unique_ptr<duckdb::SQLStatement>, Inputs> prepare() const;
  [[nodiscard]] const std::vector<StreamId>& streams() const { return catalog_.streams(); }

 private:
  bool try_binding(Machine& machine);

  const CatalogUse catalog_;
  const duckdb::unique_ptr<duckdb::SQLStatement> tree_;
  const std::string_view text_;
  Scope& scope_;
  /// The mentions of variables' names that mean columns.
  std::set<size_t> columns_;

 public:
  duckdb::shared_ptr<duckdb::Binder> binder;
  duckdb::BoundStatement bound;
};

}  // namespace weir::row_plans
