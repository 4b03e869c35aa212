#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <duckdb/planner/joinside.hpp>
#include <map>

#include "row_plans/bound_tree.hpp"

namespace duckdb {
class Binder;
}

namespace weir::row_plans {

/// What an expression or a part of a plan depends on, and does.
struct Facts {
  /// The numbers of the steps outside it whose columns it reads, and of those within it.
  absl::flat_hash_set<duckdb::idx_t> reads;
  absl::flat_hash_set<duckdb::idx_t> defines;
  /// It may differ each time, or have an effect.
  bool is_volatile = false;
  /// It calls a routine that may change tables.
  bool may_write = false;

  void add(const Facts& other);
};

struct Subquery {
  enum class Kind { scalar, exists, any };

  Kind kind = Kind::scalar;
  StepPointer plan;
  /// For ANY. The left sides are the outer query's, and the right ones read the plan's columns.
  duckdb::vector<duckdb::JoinCondition> comparisons;
  /// Of the plan alone.
  Facts facts;
};

/// A bound plan, in the fewer forms that lowering takes:
/// - A subquery is no longer a join. It stands apart, and is read as a column of its own number.
/// - Every join is a comparison join whose conditions are all among its `expressions`.
/// - A WITH query is put where it is read, or else stands apart.
/// - Nothing reads a projection's column that only passes another on: they read that other.
class NormalPlan {
 public:
  /// Throws `Unlowerable`.
  NormalPlan(duckdb::Binder& binder, StepPointer plan);

  [[nodiscard]] Step& root() const { return *root_; }
  /// These give null for any other number.
  [[nodiscard]] const Subquery* subquery(duckdb::idx_t number) const;
  [[nodiscard]] Step* with_query(duckdb::idx_t number) const;

  [[nodiscard]] std::vector<ColumnId> outputs(Step& step) const;
  [[nodiscard]] bool is_read(ColumnId column) const { return read_.contains(column); }
  [[nodiscard]] Facts facts(const BoundExpression& expression) const;
  [[nodiscard]] Facts facts(Step& step) const;
  /// Takes it from the scan, as not all can be copied.
  [[nodiscard]] std::shared_ptr<duckdb::FunctionData> share_bind_data(duckdb::LogicalGet& scan);
  /// A number that no step has.
  [[nodiscard]] duckdb::idx_t new_number();

 private:
  void normalise(StepPointer& slot);
  void lift_with_query(StepPointer& slot);
  void lift_subquery(StepPointer& slot);
  void add_subquery(duckdb::idx_t number, Subquery::Kind kind, StepPointer plan,
                    duckdb::vector<duckdb::JoinCondition> comparisons = {});
  void rename_columns(Step& step);
  void rename(BoundExpression& expression) const;
  void read_outputs(Step& step);
  void note(const BoundExpression& part, Facts& facts) const;
  void note(Step& step, Facts& facts) const;

  duckdb::Binder& binder_;
  StepPointer root_;
  std::map<duckdb::idx_t, Subquery> subqueries_;
  std::map<duckdb::idx_t, StepPointer> with_queries_;
  /// The WITH queries whose one reader has not been reached.
  std::map<duckdb::idx_t, StepPointer> inlined_;
  absl::flat_hash_map<ColumnId, ColumnId> passed_on_;
  /// The binder has the outer query read a correlated subquery's own column.
  absl::flat_hash_map<ColumnId, ColumnId> subquery_columns_;
  absl::flat_hash_set<ColumnId> read_;
  std::map<duckdb::idx_t, std::shared_ptr<duckdb::FunctionData>> bind_data_;
};

}  // namespace weir::row_plans
