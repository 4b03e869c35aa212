#include "row_plans/subqueries.hpp"

#include "dialect/duckdb_errors.hpp"

namespace weir::row_plans {
namespace {

rows::Datum truth(bool holds) { return rows::Datum(int64_t{holds ? 1 : 0}); }

class OncePerRun final : public rows::Expression, public Cache {
 public:
  explicit OncePerRun(rows::ExpressionPointer value) : value_(std::move(value)) {}

  const rows::Datum& evaluate() override {
    if (known_ == nullptr) known_ = &value_->evaluate();
    return *known_;
  }
  void forget() override { known_ = nullptr; }

 private:
  const rows::ExpressionPointer value_;
  const rows::Datum* known_ = nullptr;
};

rows::Datum compare_with_each(const AnyTest& test) {
  rows::Datum result = truth(false);
  test.rows->produce([&] {
    const rows::Datum& outcome = test.comparison->evaluate();
    if (!outcome.is_null() && !outcome.is_true()) return true;
    result = outcome;
    return outcome.is_null() && !test.matches;
  });
  return result;
}

}  // namespace

rows::ExpressionPointer only_value(OperatorPointer plan, const rows::Datum* cell) {
  return make_expression([plan = std::move(plan), cell] {
    rows::Datum value;
    bool has_row = false;
    plan->produce([&] {
      if (std::exchange(has_row, true)) {
        sql::raise(sql::refuse(sql::Condition::cardinality_violation,
                               "more than one row returned by a subquery used as an expression"));
      }
      value = *cell;
      return true;
    });
    return value;
  });
}

rows::ExpressionPointer exists(OperatorPointer plan) {
  return make_expression([plan = std::move(plan)] { return truth(plan->has_row()); });
}

rows::ExpressionPointer once_per_run(Runtime& runtime, rows::ExpressionPointer value) {
  auto cached = std::make_unique<OncePerRun>(std::move(value));
  runtime.add(*cached);
  return cached;
}

rows::ExpressionPointer any_of(AnyTest test) {
  return make_expression([test = std::move(test)] {
    bool is_whole = true;
    for (size_t place = 0; place < test.cells.size(); ++place) {
      test.cells[place] = test.values[place]->evaluate();
      is_whole &= !test.cells[place].is_null();
    }
    if (test.matches && is_whole && test.matches->has_row()) return truth(true);
    if (!test.rows) return truth(false);
    if (!is_whole || !test.has_nulls) return compare_with_each(test);
    return test.has_nulls->holds() ? rows::Datum() : truth(false);
  });
}

}  // namespace weir::row_plans
