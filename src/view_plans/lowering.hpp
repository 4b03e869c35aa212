#pragma once

#include <duckdb/planner/operator/list.hpp>

#include "circuits/aggregate.hpp"
#include "circuits/ranking.hpp"
#include "view_plans/flow.hpp"

namespace weir::view_plans {

using Step = duckdb::LogicalOperator;

/// Goes down a bound plan, whose subqueries have been made joins. Each call is given the columns
/// that are needed, and gives a flow that has at least those.
class Lowering : public Builder {
 public:
  using Builder::Builder;

  [[nodiscard]] Flow lower(Step& step, const ColumnIds& needed);
  /// Call it last.
  void finish_inputs();

 private:
  Flow lower_input(duckdb::LogicalGet& scan, size_t source, const ColumnIds& needed);
  size_t input_column(size_t source, const std::string& name, const LogicalType& type);
  Flow lower_scan(duckdb::LogicalGet& scan, const ColumnIds& needed);
  Flow lower_generator(duckdb::LogicalGet& scan, const ColumnIds& needed);
  Flow lower_values(duckdb::LogicalExpressionGet& values, const ColumnIds& needed);
  Flow lower_projection(duckdb::LogicalProjection& projection, const ColumnIds& needed);
  Flow lower_unnest(duckdb::LogicalUnnest& unnest, const ColumnIds& needed);
  Flow unnest(Flow flow, const ColumnIds& carried, Items lists);
  Flow lower_union(duckdb::LogicalSetOperation& operation, const ColumnIds& needed);
  /// For the needed columns of `outer`, which are those of `inner` by place.
  Flow lower_as(Step& inner, const ColumnIds& outer, const ColumnIds& needed);

  // In filters.cpp.
  Flow lower_filter(duckdb::LogicalFilter& filter, const ColumnIds& needed);
  Flow filter_by_clock(Flow flow, const duckdb::Expression& condition, const ColumnIds& needed);

  // In aggregates.cpp.
  Flow lower_aggregate(duckdb::LogicalAggregate& aggregate, const ColumnIds& needed);
  Flow lower_distinct(duckdb::LogicalDistinct& distinct, const ColumnIds& needed);
  Flow lower_difference(duckdb::LogicalSetOperation& operation);
  /// The items of `measures` are aggregates.
  Flow aggregate(Flow flow, const Items& groups, const Items& measures,
                 int64_t (*copies)(int64_t, int64_t) = nullptr);
  /// Fills in what follows from the groups and the measures, which `can_total`, and adds the nodes
  /// that compute their inputs. Gives the flow that `node` will have.
  Flow prepare_totals(const Flow& flow, const Items& groups, const Items& measures,
                      circuits::Aggregation& aggregation, circuits::Plan::Node& node);
  Flow recompute_aggregate(Flow flow, const Items& groups, const Items& measures);
  Flow distinct(const Flow& flow);

  // In windows.cpp.
  Flow lower_limit(duckdb::LogicalLimit& limit, Step& below, const ColumnIds& needed);
  Flow lower_window(duckdb::LogicalWindow& window, const ColumnIds& needed);
  /// Nothing unless the filter keeps the first few rows of a ranking below it.
  std::optional<Flow> lower_top(duckdb::LogicalFilter& filter, const ColumnIds& needed,
                                std::vector<Expression>& conditions);
  Flow rank(Step& below, const ColumnIds& needed, std::span<const Expression> partitions,
            std::span<const duckdb::BoundOrderByNode> orders, circuits::Ranking ranking,
            ColumnId number = {});
  Flow recompute_window(Flow flow, const ColumnIds& needed, const Items& calls);

  // In sessions.cpp.
  Flow sessions(Flow flow, const ColumnIds& needed, duckdb::LogicalWindow& window);
  /// Nothing unless each group is one session, and its totals are all that has to be kept.
  std::optional<Flow> lower_session_totals(duckdb::LogicalAggregate& step, const Items& measures);
  Flow total_sessions(const Flow& input, const duckdb::LogicalWindow& window, Items groups,
                      Items totals);

  // In joins.cpp.
  struct Join;
  Flow lower_join(Step& step, const ColumnIds& needed);
  Flow lower_lateral(duckdb::LogicalComparisonJoin& lateral, const ColumnIds& needed);
  Flow lower_correlated(duckdb::LogicalDelimGet& scan, const ColumnIds& needed);
  Flow join(const Join& join, const ColumnIds& needed);
  Flow mark_join(Join join, ColumnId mark, const ColumnIds& needed);
  Flow single_join(Join join, const ColumnIds& needed);
  Flow asof_join(const Join& join, const ColumnIds& needed);

  /// The outer rows of a correlated subquery that is being lowered.
  struct Correlation {
    Flow outer;
    ColumnIds columns;
    /// Each outer row goes through the subquery by itself, with all its columns.
    bool is_direct = false;
    std::optional<Flow> distinct;
  };

  std::vector<Correlation> correlations_;
  std::map<duckdb::idx_t, Step*> with_queries_;
  /// Taken from the scans of table functions, as not all can be copied.
  std::map<duckdb::idx_t, std::shared_ptr<duckdb::FunctionData>> bind_data_;
  /// For each source, the node that gives its rows.
  std::map<size_t, size_t> source_nodes_;
};

/// Whether these aggregates can all be kept without their groups' rows.
[[nodiscard]] bool can_total(const Items& measures);
/// Whether the step is what `session` is written as.
[[nodiscard]] bool finds_sessions(const Step& step);
[[nodiscard]] ColumnIds outputs_of(Step& step);
/// Those that are, or are not, among `others`.
[[nodiscard]] ColumnIds among(const ColumnIds& ids, const ColumnIds& others, bool is_in = true);

}  // namespace weir::view_plans
