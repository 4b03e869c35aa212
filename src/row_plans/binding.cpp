#include "row_plans/binding.hpp"

#include <duckdb/planner/planner_extension.hpp>

#include <duckdb/execution/expression_executor.hpp>
#include "dialect/bound_amendments.hpp"
#include "dialect/dialect.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/text_functions.hpp"
#include "dialect/value_functions.hpp"
#include "row_plans/bound_tree.hpp"
#include "row_plans/substitution.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::row_plans {
namespace {

/// Lowering and running each take a few frames of the stack for a level.
constexpr int max_plan_depth = 1000;

void check_depth(const duckdb::LogicalOperator& step, int depth) {
  if (depth > max_plan_depth) {
    sql::raise(sql::refuse(sql::Condition::statement_too_complex,
                           "the steps of a query can be nested {} deep at most", max_plan_depth));
  }
  for (const auto& input : step.children) check_depth(*input, depth + 1);
}

/// A routine's record or array becomes text as in PostgreSQL, and not as DuckDB's values do.
void print_nested_variable(duckdb::ClientContext& context, sql::BoundSlot& slot) {
  auto& cast = slot->Cast<duckdb::BoundCastExpression>();
  if (cast.return_type != duckdb::LogicalType::VARCHAR || !cast.child->return_type.IsNested() ||
      input_read(*cast.child) == nullptr) {
    return;
  }
  const std::string alias = cast.GetAlias();
  sql::BoundArguments arguments;
  arguments.push_back(std::move(cast.child));
  slot = sql::bind_call(context, sql::print_function, std::move(arguments));
  slot->SetAlias(alias);
}

/// DuckDB binds a comparison of any two types, and would fail only once it has a row.
void check_comparable(duckdb::ClientContext& context, sql::BoundSlot& slot) {
  const auto& comparison = slot->Cast<duckdb::BoundComparisonExpression>();
  for (const duckdb::Expression* side : {comparison.left.get(), comparison.right.get()}) {
    const auto* cast = bound_as<duckdb::BoundCastExpression>(*side);
    if (cast == nullptr || cast->try_cast) continue;
    if (bound_as<duckdb::BoundConstantExpression>(*cast->child) != nullptr &&
        input_read(*cast->child) == nullptr) {
      std::ignore = duckdb::ExpressionExecutor::EvaluateScalar(context, *cast, true);
    } else if (cast->bound_cast.function == duckdb::DefaultCasts::TryVectorNullCast &&
               cast->child->return_type.id() != duckdb::LogicalTypeId::SQLNULL) {
      sql::raise(sql::refuse(sql::Condition::undefined_function, "cannot compare {} with {}",
                             rows::Type::of(cast->child->return_type).name,
                             rows::Type::of(cast->return_type).name));
    }
  }
}

}  // namespace

BoundQuery::BoundQuery(Machine& machine, duckdb::unique_ptr<duckdb::SQLStatement> tree,
                       std::string_view text, Scope& scope)
    : catalog_(machine, scope), tree_(std::move(tree)), text_(text), scope_(scope) {
  duckdb::ClientContext& context = machine.context();
  machine.services().streams.resolve_names(context, *tree_);
  sql::adapt(*tree_, text);
  tree_->named_param_map.clear();
  while (!try_binding(machine)) machine.transaction().check_time();
  check_depth(*bound.plan, 0);
  if (scope.search_path != nullptr) {
    sql::amend_all(context, *bound.plan, duckdb::ExpressionClass::BOUND_CAST,
                   print_nested_variable);
  }
  for (const duckdb::PlannerExtension& extension : duckdb::PlannerExtension::Iterate(context)) {
    duckdb::PlannerExtensionInput input{context, *binder, extension.planner_info.get()};
    if (extension.post_bind_function != nullptr) extension.post_bind_function(input, bound);
  }
  if (scope.search_path != nullptr) {
    sql::amend_all(context, *bound.plan, duckdb::ExpressionClass::BOUND_COMPARISON,
                   check_comparable);
  }
  const Caller& caller = machine.transaction().caller();
  for (const StreamId id : streams()) {
    if (const auto stream = machine.services().tables.streams().find(caller, id))
      machine.follow(stream);
  }
}

std::pair<duckdb::unique_ptr<duckdb::SQLStatement>, Inputs> BoundQuery::prepare() const {
  auto tree = tree_->Copy();
  Inputs inputs = substitute(*tree, text_, scope_, columns_);
  return {std::move(tree), std::move(inputs)};
}

/// Only the binder knows which columns are in scope, so each name is first tried as a variable.
bool BoundQuery::try_binding(Machine& machine) {
  auto [tree, inputs] = prepare();
  const InputsInUse use(machine.context(), inputs);
  binder = duckdb::Binder::CreateBinder(machine.context());
  binder->SetCatalogLookupCallback([&machine](duckdb::CatalogEntry& entry) {
    if (entry.type == duckdb::CatalogType::VIEW_ENTRY) machine.state().follows_views = true;
  });
  const sql::Outcome<void> outcome = sql::catching([&] { bound = binder->Bind(*tree); }, text_);
  const size_t known_count = columns_.size();
  columns_.insert(inputs.columns.begin(), inputs.columns.end());
  if (columns_.size() > known_count) return false;
  if (inputs.failure) sql::raise(*inputs.failure);
  sql::or_raise(outcome);
  return true;
}

}  // namespace weir::row_plans
