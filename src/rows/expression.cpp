#include "rows/expression.hpp"

#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_function_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/text_output.hpp"
#include "rows/nodes.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {
namespace {

struct CellNode final : Expression {
  explicit CellNode(const Datum* address) : cell(address) {}
  const Datum& evaluate() override { return *cell; }

  const Datum* cell;
};

struct ConstantNode final : Expression {
  explicit ConstantNode(Datum given) : value(std::move(given)) {}
  const Datum& evaluate() override { return value; }

  Datum value;
};

class DelegatedCall final : public Expression {
 public:
  explicit DelegatedCall(Call& call)
      : delegate_(call.context, call.bound, call.inputs),
        inputs_(std::move(call.inputs)),
        values_(inputs_.size()) {}

  const Datum& evaluate() override {
    for (size_t index = 0; index < inputs_.size(); ++index) values_[index] = &inputs_[index].get();
    return delegate_.call(values_.data());
  }

 private:
  Delegate delegate_;
  Inputs inputs_;
  std::vector<const Datum*> values_;
};

ExpressionPointer compile_natively(Call& call) {
  if (call.bound.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CAST) {
    return compile_cast(call);
  }
  if (call.bound.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) {
    return compile_logic(call);
  }
  const std::string& name = call.bound.Cast<duckdb::BoundFunctionExpression>().function.name;
  ExpressionPointer node = compile_arithmetic(call, name);
  return node ? std::move(node) : compile_function(call, name);
}

/// A function without arguments may be about the session, whatever it declares.
bool is_foldable(const Call& call) {
  if (call.inputs.empty() || !std::ranges::all_of(call.inputs, &Input::is_constant)) return false;
  if (call.bound.GetExpressionClass() != duckdb::ExpressionClass::BOUND_FUNCTION) return true;
  const auto& function = call.bound.Cast<duckdb::BoundFunctionExpression>();
  // The body of a lambda is not among the inputs.
  return function.function.GetStability() == duckdb::FunctionStability::CONSISTENT &&
         !function.function.HasBindLambdaCallback();
}

}  // namespace

Input::Input(ExpressionPointer node) : node_(std::move(node)) {
  is_constant_ = dynamic_cast<ConstantNode*>(node_.get()) != nullptr;
  if (is_constant_ || dynamic_cast<CellNode*>(node_.get()) != nullptr) cell_ = &node_->evaluate();
}

ExpressionPointer fold(ExpressionPointer node) {
  sql::Outcome<Datum> value = sql::catching([&] { return node->evaluate(); });
  return value ? constant(*std::move(value)) : std::move(node);
}

ExpressionPointer compile(duckdb::ClientContext& context, const duckdb::Expression& bound,
                          Linker& linker) {
  if (ExpressionPointer linked = linker.link(bound)) return linked;
  if (bound.GetExpressionClass() == duckdb::ExpressionClass::BOUND_CONSTANT) {
    return constant(to_datum(bound.Cast<duckdb::BoundConstantExpression>().value));
  }
  Call call{context, bound};
  duckdb::ExpressionIterator::EnumerateChildren(bound, [&](const duckdb::Expression& child) {
    call.types.push_back(child.return_type);
    call.inputs.emplace_back(compile(context, child, linker));
  });
  const bool is_constant = is_foldable(call);
  ExpressionPointer node = compile_natively(call);
  if (!node) node = std::make_unique<DelegatedCall>(call);
  return is_constant ? fold(std::move(node)) : std::move(node);
}

ExpressionPointer read_cell(const Datum* cell) { return std::make_unique<CellNode>(cell); }

ExpressionPointer constant(Datum value) { return std::make_unique<ConstantNode>(std::move(value)); }

std::string to_text(duckdb::ClientContext& context, const Datum& value, const Type& type) {
  if (type.logical.id() == duckdb::LogicalTypeId::VARCHAR) return std::string(value.bytes());
  return sql::print(context, to_value(value, type.logical));
}

}  // namespace weir::rows
