#include "row_plans/normal_plan.hpp"

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_any_join.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_dependent_join.hpp>
#include <duckdb/planner/operator/logical_dummy_scan.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>

#include "row_plans/inputs.hpp"
#include "sql_streams/routine_calls.hpp"

namespace weir::row_plans {
namespace {

using StepKind = duckdb::LogicalOperatorType;

size_t count_readers(const Step& step, duckdb::idx_t with_query) {
  const auto* reader = dynamic_cast<const duckdb::LogicalCTERef*>(&step);
  size_t count = reader != nullptr && reader->cte_index == with_query ? 1 : 0;
  for (const StepPointer& input : step.children) count += count_readers(*input, with_query);
  return count;
}

/// The same join, with its conditions as its expressions.
StepPointer plain_join(Step& step) {
  const auto* join = dynamic_cast<duckdb::LogicalJoin*>(&step);
  auto plain = duckdb::make_uniq<duckdb::LogicalComparisonJoin>(
      join != nullptr ? join->join_type : duckdb::JoinType::INNER);
  plain->children = std::move(step.children);
  if (auto* lateral = dynamic_cast<duckdb::LogicalDependentJoin*>(&step))
    plain->expressions = std::move(lateral->arbitrary_expressions);
  if (auto* any = dynamic_cast<duckdb::LogicalAnyJoin*>(&step))
    plain->expressions.push_back(std::move(any->condition));
  if (auto* compared = dynamic_cast<duckdb::LogicalComparisonJoin*>(&step)) {
    for (duckdb::JoinCondition& condition : compared->conditions)
      plain->expressions.push_back(duckdb::JoinCondition::CreateExpression(std::move(condition)));
    if (compared->predicate) plain->expressions.push_back(std::move(compared->predicate));
  }
  return plain;
}

void note_routine(const tables::Routine& routine, Facts& facts) {
  if (routine.volatility != tables::Routine::Volatility::is_volatile) return;
  facts.is_volatile = true;
  facts.may_write = true;
}

}  // namespace

void Facts::add(const Facts& other) {
  reads.insert(other.reads.begin(), other.reads.end());
  is_volatile |= other.is_volatile;
  may_write |= other.may_write;
}

NormalPlan::NormalPlan(duckdb::Binder& binder, StepPointer plan)
    : binder_(binder), root_(std::move(plan)) {
  normalise(root_);
  read_outputs(*root_);
}

const Subquery* NormalPlan::subquery(duckdb::idx_t number) const {
  const auto found = subqueries_.find(number);
  return found != subqueries_.end() ? &found->second : nullptr;
}

Step* NormalPlan::with_query(duckdb::idx_t number) const {
  const auto found = with_queries_.find(number);
  return found != with_queries_.end() ? found->second.get() : nullptr;
}

std::shared_ptr<duckdb::FunctionData> NormalPlan::share_bind_data(duckdb::LogicalGet& scan) {
  if (scan.bind_data) bind_data_[scan.table_index].reset(scan.bind_data.release());
  return bind_data_[scan.table_index];
}

duckdb::idx_t NormalPlan::new_number() { return binder_.GenerateTableIndex(); }

std::vector<ColumnId> NormalPlan::outputs(Step& step) const {
  std::vector<ColumnId> columns;
  for (const duckdb::ColumnBinding binding : step.GetColumnBindings()) {
    const auto source = passed_on_.find(id_of(binding));
    columns.push_back(source != passed_on_.end() ? source->second : id_of(binding));
  }
  return columns;
}

void NormalPlan::normalise(StepPointer& slot) {
  using enum StepKind;
  if (slot->type == LOGICAL_MATERIALIZED_CTE) return lift_with_query(slot);
  StepPointer* const scalar = scalar_subquery_of(*slot);
  if (StepPointer* const query = scalar != nullptr ? scalar : exists_subquery_of(*slot)) {
    normalise(*query);
    add_subquery(slot->Cast<duckdb::LogicalProjection>().table_index,
                 scalar != nullptr ? Subquery::Kind::scalar : Subquery::Kind::exists,
                 std::move(*query));
    slot = duckdb::make_uniq<duckdb::LogicalDummyScan>(new_number());
    return;
  }
  if (const auto* reader = dynamic_cast<duckdb::LogicalCTERef*>(slot.get())) {
    auto query = inlined_.extract(reader->cte_index);
    if (!query) return;
    duckdb::vector<BoundPointer> columns;
    for (const duckdb::ColumnBinding column : query.mapped()->GetColumnBindings())
      columns.push_back(column_reference(id_of(column), reader->chunk_types[columns.size()]));
    slot = duckdb::make_uniq<duckdb::LogicalProjection>(reader->table_index, std::move(columns));
    slot->AddChild(std::move(query.mapped()));
  }
  if (auto* join = dynamic_cast<duckdb::LogicalDependentJoin*>(slot.get()))
    join->duplicate_eliminated_columns.clear();
  for (StepPointer& input : slot->children) normalise(input);
  rename_columns(*slot);
  switch (slot->type) {
    case LOGICAL_DEPENDENT_JOIN:
    case LOGICAL_COMPARISON_JOIN:
      if (const auto kind = slot->Cast<duckdb::LogicalJoin>().join_type;
          kind == duckdb::JoinType::MARK || kind == duckdb::JoinType::SINGLE) {
        return lift_subquery(slot);
      }
      [[fallthrough]];
    case LOGICAL_ANY_JOIN:
    case LOGICAL_CROSS_PRODUCT:
      slot = plain_join(*slot);
      break;
    case LOGICAL_GET:
    case LOGICAL_UNION:
    case LOGICAL_EXCEPT:
    case LOGICAL_INTERSECT:
      for (const StepPointer& input : slot->children) read_outputs(*input);
      break;
    default:
      break;
  }
}

void NormalPlan::lift_with_query(StepPointer& slot) {
  const auto& with = slot->Cast<duckdb::LogicalMaterializedCTE>();
  StepPointer query = std::move(slot->children[0]);
  if (count_readers(*slot->children[1], with.table_index) == 1 && !facts(*query).is_volatile) {
    inlined_.emplace(with.table_index, std::move(query));
  } else {
    normalise(query);
    if (!facts(*query).reads.empty()) throw Unlowerable();
    read_outputs(*query);
    with_queries_.emplace(with.table_index, std::move(query));
  }
  slot = std::move(slot->children[1]);
  normalise(slot);
}

void NormalPlan::lift_subquery(StepPointer& slot) {
  auto& join = slot->Cast<duckdb::LogicalComparisonJoin>();
  StepPointer plan = std::move(join.children[1]);
  auto* const dependent = dynamic_cast<duckdb::LogicalDependentJoin*>(&join);
  if (join.join_type == duckdb::JoinType::SINGLE) {
    const duckdb::idx_t number = new_number();
    subquery_columns_[id_of(plan->GetColumnBindings().back())] = {number, 0};
    add_subquery(number, Subquery::Kind::scalar, std::move(plan));
  } else if (dependent != nullptr && dependent->subquery_type == duckdb::SubqueryType::EXISTS) {
    add_subquery(join.mark_index, Subquery::Kind::exists, std::move(plan));
  } else {
    if (dependent != nullptr) {
      if (dependent->child_types.size() != 1) throw Unlowerable();
      duckdb::JoinCondition& test = join.conditions.emplace_back();
      test.comparison = dependent->comparison_type;
      test.left = std::move(dependent->expression_children[0]);
      test.right = duckdb::BoundCastExpression::AddCastToType(
          binder_.context, column_reference(outputs(*plan)[0], dependent->child_types[0]),
          dependent->child_targets[0]);
      for (BoundPointer* side : {&test.left, &test.right})
        duckdb::ExpressionBinder::PushCollation(binder_.context, *side,
                                                dependent->child_targets[0]);
    }
    add_subquery(join.mark_index, Subquery::Kind::any, std::move(plan), std::move(join.conditions));
  }
  slot = std::move(slot->children[0]);
}

void NormalPlan::add_subquery(duckdb::idx_t number, Subquery::Kind kind, StepPointer plan,
                              duckdb::vector<duckdb::JoinCondition> comparisons) {
  if (kind != Subquery::Kind::exists) read_outputs(*plan);
  Facts known = facts(*plan);
  subqueries_.emplace(number,
                      Subquery{kind, std::move(plan), std::move(comparisons), std::move(known)});
}

void NormalPlan::rename(BoundExpression& expression) const {
  const std::optional<ColumnId> column = column_read(expression);
  if (!column) return;
  for (const auto* names : {&subquery_columns_, &passed_on_}) {
    const auto found = names->find(*column);
    if (found == names->end()) continue;
    expression.Cast<duckdb::BoundColumnRefExpression>().binding = {found->second.first,
                                                                   found->second.second};
    return;
  }
}

void NormalPlan::rename_columns(Step& step) {
  const auto read = [this](BoundExpression& part) {
    if (const std::optional<ColumnId> column = column_read(part)) read_.insert(*column);
  };
  visit_bound(step, [this](BoundExpression& part) { rename(part); });
  const auto* projection = dynamic_cast<duckdb::LogicalProjection*>(&step);
  if (projection == nullptr) return visit_bound(step, read);
  const std::vector<ColumnId> given = outputs(*step.children[0]);
  const absl::flat_hash_set<ColumnId> inner(given.begin(), given.end());
  for (size_t place = 0; place < step.expressions.size(); ++place) {
    const std::optional<ColumnId> column = column_read(*step.expressions[place]);
    if (column && inner.contains(*column)) {
      passed_on_[{projection->table_index, place}] = *column;
    } else {
      visit_bound(*step.expressions[place], read);
    }
  }
}

void NormalPlan::read_outputs(Step& step) {
  for (const ColumnId& column : outputs(step)) read_.insert(column);
}

void NormalPlan::note(const BoundExpression& part, Facts& facts) const {
  if (const std::optional<ColumnId> column = column_read(part)) {
    const Subquery* const query = subquery(column->first);
    if (query == nullptr) return void(facts.reads.insert(column->first));
    facts.add(query->facts);
    for (const duckdb::JoinCondition& test : query->comparisons) facts.add(this->facts(*test.left));
  } else if (const auto* call = bound_as<duckdb::BoundFunctionExpression>(part)) {
    if (const BoundExpression* body = lambda_body(part)) facts.add(this->facts(*body));
    if (const auto routine = sql_streams::routine_called(call->bind_info.get())) {
      note_routine(*routine, facts);
    } else if (call->function.GetStability() == duckdb::FunctionStability::VOLATILE) {
      facts.is_volatile |= input_read(part) == nullptr;
    }
  }
}

void NormalPlan::note(Step& step, Facts& facts) const {
  for (const duckdb::idx_t number : step.GetTableIndex()) facts.defines.insert(number);
  visit_bound(step, [&](BoundExpression& part) { note(part, facts); });
  if (const auto* scan = dynamic_cast<duckdb::LogicalGet*>(&step)) {
    if (const auto routine = sql_streams::routine_called(scan->bind_data.get()))
      note_routine(*routine, facts);
  }
  for (const StepPointer& input : step.children) note(*input, facts);
}

Facts NormalPlan::facts(const BoundExpression& expression) const {
  Facts facts;
  // DuckDB walks only trees that may be changed.
  visit_bound(const_cast<BoundExpression&>(expression),
              [&](BoundExpression& part) { note(part, facts); });
  return facts;
}

Facts NormalPlan::facts(Step& step) const {
  Facts facts;
  note(step, facts);
  for (const duckdb::idx_t number : facts.defines) facts.reads.erase(number);
  return facts;
}

}  // namespace weir::row_plans
