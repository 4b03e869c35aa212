#include "sql_streams/listing.hpp"

#include <duckdb/planner/column_binding_map.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_get.hpp>
#include <duckdb/planner/operator/logical_join.hpp>

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

/// Visits an operator before its inputs, so it knows which columns are used when it meets a scan.
class ColumnUse final : public LogicalOperatorVisitor {
 public:
  explicit ColumnUse(LogicalOperator& plan) { pass_on(plan); }

  void VisitOperator(LogicalOperator& step) override {
    VisitOperatorExpressions(step);
    if (const auto* scan = dynamic_cast<LogicalGet*>(&step)) check(*scan);
    // These take their inputs' columns by place, with no expression to show for it.
    if (step.children.size() > 1 && dynamic_cast<LogicalJoin*>(&step) == nullptr) {
      for (const auto& input : step.children) pass_on(*input);
    }
    for (const auto& input : step.children) VisitOperator(*input);
  }

  bool found = false;

 private:
  unique_ptr<Expression> VisitReplace(BoundColumnRefExpression& column,
                                      unique_ptr<Expression>* /*place*/) override {
    used_.insert(column.binding);
    return nullptr;
  }

  void pass_on(LogicalOperator& step) {
    for (const ColumnBinding& column : step.GetColumnBindings()) used_.insert(column);
  }

  void check(const LogicalGet& scan) {
    found |= scan.function.name == "duckdb_columns";
    if (scan.function.name != "duckdb_tables") return;
    for (size_t place = 0; place < scan.GetColumnIds().size(); ++place) {
      const string& name = scan.GetColumnName(scan.GetColumnIds()[place]);
      found |= used_.contains({scan.table_index, place}) &&
               (name == "column_count" || name == "estimated_size" || name == "sql");
    }
  }

  column_binding_set_t used_;
};

}  // namespace

bool lists_columns(LogicalOperator& plan) {
  ColumnUse use(plan);
  use.VisitOperator(plan);
  return use.found;
}

}  // namespace weir::sql_streams
