#include "dialect/psql_patterns.hpp"

#include <absl/strings/ascii.h>

#include <duckdb/main/database.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/logical_operator.hpp>

namespace weir::sql {
namespace {

/// What every match begins with, and whether that is all of it.
std::pair<std::string, bool> literal_start(std::string_view pattern) {
  if (!pattern.starts_with("^(") || !pattern.ends_with(")$")) return {};
  std::string_view rest = pattern.substr(2, pattern.size() - 4);
  if (rest.find_first_of("|()") != std::string_view::npos) return {};
  std::string literal;
  for (; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.starts_with("\\.") || rest.starts_with("\\-")) {
      rest.remove_prefix(1);
    } else if (!absl::ascii_isalnum(rest.front()) && rest.front() != '_' && rest.front() != '-') {
      break;
    }
    literal += rest.front();
  }
  // What is left may make the last letter optional.
  if (!rest.empty() && !rest.starts_with('.') && !literal.empty()) literal.pop_back();
  return {literal, rest.empty()};
}

/// Empty unless it is a constant.
std::string bound_constant_text(const duckdb::Expression& expression) {
  if (expression.type != duckdb::ExpressionType::VALUE_CONSTANT) return {};
  return expression.Cast<duckdb::BoundConstantExpression>().value.ToString();
}

void add_implied_bounds(duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters) {
  using duckdb::ExpressionType;
  for (size_t index = 0, count = filters.size(); index < count; ++index) {
    if (filters[index]->type != ExpressionType::BOUND_FUNCTION) continue;
    const auto& match = filters[index]->Cast<duckdb::BoundFunctionExpression>();
    const auto& arguments = match.children;
    if (match.function.name != "regexp_matches" ||
        arguments[0]->type != ExpressionType::BOUND_COLUMN_REF ||
        (arguments.size() > 2 && bound_constant_text(*arguments[2]) != "c")) {
      continue;
    }
    auto [bound, is_whole] = literal_start(bound_constant_text(*arguments[1]));
    if (bound.empty()) continue;
    const auto add = [&](ExpressionType how) {
      filters.push_back(duckdb::make_uniq<duckdb::BoundComparisonExpression>(
          how, arguments[0]->Copy(),
          duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(bound))));
    };
    add(ExpressionType::COMPARE_GREATERTHANOREQUALTO);
    if (!is_whole) ++bound.back();
    add(ExpressionType::COMPARE_LESSTHANOREQUALTO);
  }
}

void bound_patterns_under(duckdb::LogicalOperator& step) {
  if (step.type == duckdb::LogicalOperatorType::LOGICAL_FILTER)
    add_implied_bounds(step.expressions);
  for (const auto& input : step.children) bound_patterns_under(*input);
}

}  // namespace

void install_psql_patterns(duckdb::DatabaseInstance& database) {
  duckdb::OptimizerExtension extension;
  extension.pre_optimize_function = [](duckdb::OptimizerExtensionInput&,
                                       duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    bound_patterns_under(*plan);
  };
  duckdb::OptimizerExtension::Register(database.config, extension);
}

}  // namespace weir::sql
