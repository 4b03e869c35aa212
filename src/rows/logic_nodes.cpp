#include <duckdb/common/error_data.hpp>
#include <duckdb/planner/expression/bound_between_expression.hpp>

#include "rows/nodes.hpp"
#include "rows/vectors.hpp"

namespace weir::rows {
namespace {

const Datum no_value;
const Datum truths[] = {Datum(int64_t{0}), Datum(int64_t{1})};

const Datum& truth(bool value) { return truths[static_cast<size_t>(value)]; }

/// A node that needs no more than its inputs and a function of them.
template <typename Evaluate>
ExpressionPointer logic_node(Call& call, Evaluate evaluate) {
  struct Node final : Expression {
    Node(Inputs given, Evaluate function) : inputs(std::move(given)), run(function) {}
    const Datum& evaluate() override { return run(inputs); }

    Inputs inputs;
    [[no_unique_address]] Evaluate run;
  };
  return std::make_unique<Node>(std::move(call.inputs), evaluate);
}

/// Of values that are not NULL.
int quick_order(const Datum& left, const Datum& right) {
  if (left.kind() != Datum::Kind::integer) return compare(left, right);
  return static_cast<int>(left.integer() > right.integer()) -
         static_cast<int>(left.integer() < right.integer());
}

template <typename Holds>
ExpressionPointer comparison(Call& call) {
  return logic_node(call, [](Inputs& inputs) -> const Datum& {
    const Datum& left = inputs[0].get();
    const Datum& right = inputs[1].get();
    if (left.is_null() || right.is_null()) return no_value;
    return truth(Holds()(quick_order(left, right), 0));
  });
}

ExpressionPointer distinctness(Call& call, bool is_distinct) {
  return logic_node(call, [=](Inputs& inputs) -> const Datum& {
    const Datum& left = inputs[0].get();
    return truth((compare(left, inputs[1].get()) != 0) == is_distinct);
  });
}

/// Stops at the first input that is `decisive`.
ExpressionPointer conjunction(Call& call, bool decisive) {
  return logic_node(call, [=](Inputs& inputs) -> const Datum& {
    const Datum* result = &truth(!decisive);
    for (Input& input : inputs) {
      const Datum& value = input.get();
      if (value.is_null()) {
        result = &no_value;
      } else if (value.is_true() == decisive) {
        return value;
      }
    }
    return *result;
  });
}

ExpressionPointer membership(Call& call, bool is_in) {
  return logic_node(call, [=](Inputs& inputs) -> const Datum& {
    const Datum& sought = inputs[0].get();
    if (sought.is_null()) return no_value;
    const Datum* result = &truth(!is_in);
    for (Input& input : std::span(inputs).subspan(1)) {
      const Datum& value = input.get();
      if (value.is_null()) {
        result = &no_value;
      } else if (quick_order(sought, value) == 0) {
        return truth(is_in);
      }
    }
    return *result;
  });
}

ExpressionPointer between(Call& call) {
  const auto& bound = call.bound.Cast<duckdb::BoundBetweenExpression>();
  return logic_node(call,
                    [takes_lower = bound.lower_inclusive,
                     takes_upper = bound.upper_inclusive](Inputs& inputs) -> const Datum& {
                      const Datum& value = inputs[0].get();
                      const Datum& lower = inputs[1].get();
                      const Datum& upper = inputs[2].get();
                      if (value.is_null()) return no_value;
                      const auto is_past = [](int order, bool is_taken) {
                        return is_taken ? order > 0 : order >= 0;
                      };
                      if ((!lower.is_null() && is_past(quick_order(lower, value), takes_lower)) ||
                          (!upper.is_null() && is_past(quick_order(value, upper), takes_upper))) {
                        return truth(false);
                      }
                      return lower.is_null() || upper.is_null() ? no_value : truth(true);
                    });
}

ExpressionPointer null_test(Call& call, bool is_null) {
  return logic_node(call, [=](Inputs& inputs) -> const Datum& {
    return truth(inputs[0].get().is_null() == is_null);
  });
}

const Datum& negation(Inputs& inputs) {
  const Datum& value = inputs[0].get();
  return value.is_null() ? value : truth(!value.is_true());
}

/// The inputs are each WHEN with its THEN, and at last the ELSE.
const Datum& first_case(Inputs& inputs) {
  for (size_t index = 0; index + 1 < inputs.size(); index += 2) {
    if (inputs[index].get().is_true()) return inputs[index + 1].get();
  }
  return inputs.back().get();
}

const Datum& first_value(Inputs& inputs) {
  for (Input& input : inputs) {
    if (const Datum& value = input.get(); !value.is_null()) return value;
  }
  return no_value;
}

const Datum& attempt(Inputs& inputs) {
  try {
    return inputs[0].get();
  } catch (const std::exception& exception) {
    if (!duckdb::Exception::IsExecutionError(duckdb::ErrorData(exception).Type())) throw;
    return no_value;
  }
}

template <const Datum& (*Evaluate)(Inputs&)>
ExpressionPointer plain_node(Call& call) {
  return logic_node(call, [](Inputs& inputs) -> const Datum& { return Evaluate(inputs); });
}

}  // namespace

ExpressionPointer compile_logic(Call& call) {
  // clang-format off
  switch (call.bound.GetExpressionType()) {
    using enum duckdb::ExpressionType;
    case COMPARE_EQUAL: return comparison<std::equal_to<>>(call);
    case COMPARE_NOTEQUAL: return comparison<std::not_equal_to<>>(call);
    case COMPARE_LESSTHAN: return comparison<std::less<>>(call);
    case COMPARE_GREATERTHAN: return comparison<std::greater<>>(call);
    case COMPARE_LESSTHANOREQUALTO: return comparison<std::less_equal<>>(call);
    case COMPARE_GREATERTHANOREQUALTO: return comparison<std::greater_equal<>>(call);
    case COMPARE_DISTINCT_FROM: return distinctness(call, true);
    case COMPARE_NOT_DISTINCT_FROM: return distinctness(call, false);
    case COMPARE_IN: return membership(call, true);
    case COMPARE_NOT_IN: return membership(call, false);
    case COMPARE_BETWEEN: return between(call);
    case CONJUNCTION_AND: return conjunction(call, false);
    case CONJUNCTION_OR: return conjunction(call, true);
    case OPERATOR_IS_NULL: return null_test(call, true);
    case OPERATOR_IS_NOT_NULL: return null_test(call, false);
    case OPERATOR_NOT: return plain_node<negation>(call);
    case OPERATOR_COALESCE: return plain_node<first_value>(call);
    case OPERATOR_TRY: return plain_node<attempt>(call);
    case CASE_EXPR: return plain_node<first_case>(call);
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace weir::rows
