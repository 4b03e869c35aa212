#include "sql_streams/single_evaluation.hpp"

#include <duckdb/parser/parsed_expression_iterator.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/syntax.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::sql_streams {
namespace {

template <typename Predicate>
bool has_part(const duckdb::ParsedExpression& expression, const Predicate& is_wanted) {
  bool is_found = is_wanted(expression);
  duckdb::ParsedExpressionIterator::EnumerateChildren(
      expression, [&](const duckdb::ParsedExpression& child) {
        is_found = is_found || has_part(child, is_wanted);
      });
  return is_found;
}

const duckdb::FunctionExpression* as_call(const duckdb::ParsedExpression& expression) {
  return dynamic_cast<const duckdb::FunctionExpression*>(&expression);
}

class OperandBinder final : public sql::TreeWalker {
 public:
  explicit OperandBinder(duckdb::ClientContext& context) : context_(context) {}

 private:
  void leave_expression(sql::ExpressionSlot& slot) override {
    std::vector<sql::ExpressionSlot*> copies;
    if (auto* choice = sql::as<duckdb::CaseExpression>(*slot)) {
      copies = copies_in(*choice);
      if (copies.size() < 2 || !is_volatile(**copies.front())) return;
    } else if (auto* call = sql::as<duckdb::FunctionExpression>(*slot);
               call != nullptr && call->function_name == "nullif" && call->children.size() == 2) {
      copies = {call->children.data()};
      const bool is_deep = nullif_depth(**copies.front()) >= max_nullif_depth;
      if (!is_volatile(**copies.front()) && (!is_deep || call->children[1]->HasSubquery())) return;
    } else {
      return;
    }
    bind_once(slot, copies);
  }

  static constexpr int max_nullif_depth = 3;

  static int nullif_depth(const duckdb::ParsedExpression& expression) {
    int depth = 0;
    duckdb::ParsedExpressionIterator::EnumerateChildren(
        expression, [&](const duckdb::ParsedExpression& child) {
          depth = std::max(depth, nullif_depth(child));
        });
    const auto* call = as_call(expression);
    return depth + (call != nullptr && call->function_name == "nullif" ? 1 : 0);
  }

  /// The parser makes comparisons, each with a copy that has the operand's place in the text.
  static std::vector<sql::ExpressionSlot*> copies_in(duckdb::CaseExpression& choice) {
    std::vector<sql::ExpressionSlot*> copies;
    for (duckdb::CaseCheck& check : choice.case_checks) {
      auto* const comparison = sql::as<duckdb::ComparisonExpression>(*check.when_expr);
      if (comparison == nullptr || comparison->GetQueryLocation().IsValid()) return {};
      copies.push_back(&comparison->left);
    }
    return copies;
  }

  [[nodiscard]] bool is_volatile(const duckdb::ParsedExpression& operand) const {
    constexpr std::string_view builtins[] = {"clock_timestamp",  "gen_random_uuid", "nextval",
                                             "random",           "setval",          "uuid",
                                             "uuid_generate_v4", "uuidv4",          "uuidv7"};
    TableAccess* const access = Statement::current(context_)->access();
    return has_part(operand, [&](const duckdb::ParsedExpression& part) {
      const auto* call = as_call(part);
      if (call == nullptr || call->is_operator) return false;
      if (std::ranges::contains(builtins, call->function_name)) return true;
      return access != nullptr &&
             std::ranges::contains(routines_named(access->definitions(),
                                                  call->schema.empty() ? search_path_of(context_)
                                                                       : std::vector{call->schema},
                                                  call->function_name),
                                   tables::Routine::Volatility::is_volatile,
                                   &tables::Routine::volatility);
    });
  }

  /// As `list_transform([operand], lambda name: ...)[1]`.
  void bind_once(sql::ExpressionSlot& slot, std::span<sql::ExpressionSlot* const> copies) {
    const std::string name = "weir_operand_" + std::to_string(++count_);
    const std::string alias = slot->GetAlias();
    const bool is_case = slot->GetExpressionClass() == duckdb::ExpressionClass::CASE;
    sql::ExpressionSlot operand = std::move(*copies.front());
    for (sql::ExpressionSlot* copy : copies)
      *copy = duckdb::make_uniq<duckdb::ColumnRefExpression>(name);
    if (slot->HasSubquery()) {
      sql::raise(sql::Failure{
          sql::Condition::feature_not_supported,
          "CASE and NULLIF cannot have both a volatile function in their operand and a subquery",
          "Compute the operand first, or declare the function STABLE."});
    }
    slot->ClearAlias();
    auto body = duckdb::make_uniq<duckdb::LambdaExpression>(duckdb::vector<std::string>{name},
                                                            std::move(slot));
    sql::ExpressionSlot results =
        sql::call("list_transform", sql::call("list_value", std::move(operand)), std::move(body));
    slot = sql::call("list_extract", std::move(results),
                     duckdb::make_uniq<duckdb::ConstantExpression>(duckdb::Value::INTEGER(1)));
    slot->SetAlias(!alias.empty() ? alias : is_case ? "case" : "nullif");
  }

  duckdb::ClientContext& context_;
  int count_ = 0;
};

}  // namespace

void evaluate_operands_once(duckdb::ClientContext& context, duckdb::SQLStatement& statement) {
  OperandBinder(context).walk(statement);
}

}  // namespace weir::sql_streams
