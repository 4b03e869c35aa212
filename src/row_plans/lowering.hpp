#pragma once

#include "row_plans/aggregation.hpp"
#include "row_plans/hashing.hpp"
#include "row_plans/index_choice.hpp"
#include "row_plans/sorting.hpp"

namespace duckdb {
struct BoundOrderByNode;
}

namespace weir::row_plans {

using Conditions = std::vector<const BoundExpression*>;

/// Turns a plan into operators, from the bottom up, and keeps track of which cell has each column
/// at that point. Any call may throw `Unlowerable`.
class Lowering final : public rows::Linker {
 public:
  Lowering(Runtime& runtime, NormalPlan& plan, const std::vector<std::string>& search_path,
           bool may_write)
      : runtime_(runtime), plan_(plan), search_path_(search_path), may_write_(may_write) {}

  [[nodiscard]] OperatorPointer lower(Step& step);
  [[nodiscard]] rows::ExpressionPointer compile(const BoundExpression& expression);
  [[nodiscard]] const rows::Datum* cell_of(ColumnId column) const;
  [[nodiscard]] std::vector<const rows::Datum*> output_cells(Step& step) const;

  /// These cover all that has been lowered.
  std::vector<Footprint::Access> accesses;
  bool is_selective = true;
  /// The plans of subqueries and WITH queries.
  std::string side_plans;

 private:
  class Join;

  /// Sets a flag until the end of a block.
  class Flag {
   public:
    Flag(bool& flag, bool value) : flag_(flag), outer_(std::exchange(flag, value)) {}
    ~Flag() { flag_ = outer_; }
    Flag(const Flag&) = delete;
    Flag& operator=(const Flag&) = delete;

   private:
    bool& flag_;
    const bool outer_;
  };

  // lowering.cpp
  OperatorPointer lower(Step& step, Ordering& ordering, const rows::Datum* needed = nullptr);
  /// `input` may be null.
  OperatorPointer compute(OperatorPointer input, Step& projection);
  OperatorPointer lower_sort(Step& input, std::span<const duckdb::BoundOrderByNode> keys,
                             const rows::Datum* needed);
  OperatorPointer lower_limit(Step& step);
  OperatorPointer lower_distinct(Step& step, Ordering& ordering);
  /// It may leave out the groups that fail `on_keys`, which read nothing else of it.
  OperatorPointer lower_aggregate(Step& step, const Conditions& on_keys = {});
  OperatorPointer lower_grouped_rows(Step& step, const Conditions& on_keys);
  OperatorPointer lower_extreme(Step& input, const BoundExpression& call, bool& is_by_index);
  AggregateCall lower_call(const duckdb::BoundAggregateExpression& function);
  OperatorPointer lower_set_operation(Step& step);
  std::span<rows::Datum> give_cells(duckdb::idx_t number, size_t count);
  /// Moves the columns of `step` that are read to new cells.
  Carried carry(Step& step);

  // source_lowering.cpp
  OperatorPointer lower_source(Step& step);
  OperatorPointer lower_function(duckdb::LogicalGet& scan);
  OperatorPointer lower_with_query(Step& reader);
  OperatorPointer lower_table(duckdb::LogicalGet& scan, const IndexChoice& choice, bool is_limited);
  OperatorPointer lower_list(const Term& list, rows::Datum& cell);
  /// `value` is null unless the term is a list.
  rows::ExpressionPointer key_value(const tables::Table& table, const Restriction& restriction,
                                    rows::ExpressionPointer value, bool is_least = false);
  void note_access(const tables::Table& table, const IndexChoice& choice);

  // join_lowering.cpp
  /// The rows of `step` for which `conditions` hold.
  OperatorPointer lower_join(Step& step, const Conditions& conditions, Ordering& ordering);
  OperatorPointer lower_join(Step& step, const Conditions& conditions = {});
  OperatorPointer lower_full_join(Step& step);
  Carried carry_nullable(Step& step);

  // expression_lowering.cpp
  rows::ExpressionPointer link(const BoundExpression& bound) override;
  Expressions compile_all(std::span<const BoundPointer> expressions);
  /// For a filter, where NULL is as good as false.
  rows::ExpressionPointer compile_condition(const BoundExpression& condition);
  rows::ExpressionPointer link_subquery(const Subquery& query, bool is_condition);
  rows::ExpressionPointer link_any(const Subquery& query, bool is_condition);
  rows::ExpressionPointer link_null_search(const Subquery& query);

  Runtime& runtime_;
  NormalPlan& plan_;
  const std::vector<std::string>& search_path_;
  absl::flat_hash_map<ColumnId, const rows::Datum*> cells_;
  absl::flat_hash_set<ColumnId> never_null_;
  /// For columns that a search has found equal to a variable.
  absl::flat_hash_map<ColumnId, const rows::Datum*> equal_variables_;
  std::map<duckdb::idx_t, std::shared_ptr<SharedRows>> with_queries_;
  size_t join_count_ = 0;

  /// What is being lowered may run many times in a run of the statement.
  bool is_repeated_ = false;
  /// A routine may change tables while it runs.
  bool may_write_;
};

}  // namespace weir::row_plans
