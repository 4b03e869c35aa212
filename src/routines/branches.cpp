#include <fmt/ranges.h>

#include <algorithm>

#include "plpgsql/conditions.hpp"
#include "plpgsql/parser.hpp"
#include "routines/receiver.hpp"

namespace weir::routines {
namespace {

class BlockStep final : public Step {
 public:
  BlockStep(Place place, const plpgsql::Block& syntax)
      : activation_(place.activation), syntax_(syntax), declarations_(place, {}) {
    for (const plpgsql::Declaration& declaration : syntax.declarations) {
      if (StepPointer step = declare(place, syntax.label, declaration)) {
        declarations_.add(
            std::move(step),
            {declaration.line, "during statement block local variable initialization"});
      }
    }
    body_.emplace(place, syntax.body);
    if (syntax.handlers.empty()) return;
    code_ = &place.declare(syntax.label, "sqlstate", text_type());
    message_ = &place.declare(syntax.label, "sqlerrm", text_type());
    code_->is_constant = message_->is_constant = true;
    place.caught = &caught_;
    for (const plpgsql::Handler& handler : syntax.handlers)
      handlers_.emplace_back(place, handler.body);
  }

  Flow run() override {
    declarations_.run();
    const Flow flow = handlers_.empty() ? body_->run() : run_protected();
    return flow == Flow::exit && activation_.jump_level == syntax_.level ? Flow::onward : flow;
  }

  bool check(Survey& survey) override {
    declarations_.check(survey);
    const size_t expected_count = survey.expected.size();
    for (const plpgsql::Handler& handler : syntax_.handlers) {
      // OTHERS is no sign that a misspelt name was meant.
      std::ranges::copy_if(handler.codes, std::back_inserter(survey.expected),
                           [](const std::string& code) { return !code.empty(); });
    }
    const bool was_guarded =
        std::exchange(survey.is_guarded, survey.is_guarded || !handlers_.empty());
    bool goes_on = body_->check(survey);
    survey.is_guarded = was_guarded;
    survey.expected.resize(expected_count);
    for (Steps& handler : handlers_) goes_on |= handler.check(survey);
    return goes_on || !syntax_.label.empty();
  }

 private:
  Flow run_protected() {
    tables::Transaction& transaction = activation_.transaction;
    const tables::Transaction::Mark mark = transaction.mark();
    const Flow flow = body_->run_catching();
    if (flow != Flow::failed || transaction.is_stopping()) return flow;
    const auto applies = [&](const std::string& handled) {
      return plpgsql::covers(handled, sql::sqlstate(activation_.failure));
    };
    for (size_t index = 0; index < handlers_.size(); ++index) {
      if (std::ranges::none_of(syntax_.handlers[index].codes, applies)) continue;
      transaction.undo(mark);
      caught_ = std::move(activation_.failure);
      code_->cell = rows::Datum(sql::sqlstate(caught_));
      message_->cell = rows::Datum(std::string_view(caught_.message));
      return handlers_[index].run();
    }
    return flow;
  }

  Activation& activation_;
  const plpgsql::Block& syntax_;
  Steps declarations_;
  std::optional<Steps> body_;
  std::vector<Steps> handlers_;
  sql::Failure caught_{};
  Variable* code_ = nullptr;
  Variable* message_ = nullptr;
};

class ChoiceStep final : public Step {
 public:
  ChoiceStep(Place place, const plpgsql::Choice& syntax) : activation_(place.activation) {
    const Place outside = place;
    std::string operand;
    if (syntax.operand && !plpgsql::as_name(syntax.operand->text).empty()) {
      operand = syntax.operand->text;
    } else if (syntax.operand) {
      // It is evaluated just once, and only a record can take a value of any type.
      operand_.emplace(place, *syntax.operand);
      holder_.emplace(place, std::vector{Reference{&place.declare_record("", "weir_case")}});
      operand = "weir_case.value";
    }
    for (const plpgsql::Choice::Arm& arm : syntax.arms) {
      plpgsql::Sql test = arm.test;
      if (syntax.operand) test.text = fmt::format("{} IN ({})", operand, test.text);
      arms_.push_back({std::make_unique<Value>(place, std::move(test), &rows::boolean_type()),
                       {outside, arm.body}});
    }
    if (syntax.otherwise) otherwise_.emplace(outside, *syntax.otherwise);
  }

  Flow run() override {
    if (operand_) {
      const rows::Datum& value = operand_->get();
      holder_->take(operand_->layout(), {&value, 1});
    }
    for (Arm& arm : arms_) {
      if (arm.test->holds()) return arm.body.run();
    }
    return otherwise_ ? otherwise_->run() : fail();
  }

  /// One function may serve many triggers, so a branch that this one never takes is left alone, and
  /// one that it might never take is allowed to fail.
  bool check(Survey& survey) override {
    if (operand_) {
      const bool is_bound = operand_->check(survey);
      holder_->check(survey, is_bound ? operand_->layout() : nullptr, operand_->tells_source);
    }
    bool is_doubtful_within = survey.is_doubtful;
    bool is_doubtful_after = survey.is_doubtful;
    bool goes_on = false;
    bool may_end = false;
    const auto visit = [&](Steps& body) {
      survey.is_doubtful = is_doubtful_within;
      (body.check(survey) ? goes_on : may_end) = true;
      is_doubtful_after |= survey.is_doubtful && !is_doubtful_within;
    };
    std::optional<bool> verdict;
    for (auto arm = arms_.begin(); arm != arms_.end() && verdict != true; ++arm) {
      survey.is_doubtful = is_doubtful_within;
      verdict = foresee(*arm->test, survey);
      is_doubtful_within |= !verdict && arm->test->tells_source;
      if (verdict != false) visit(arm->body);
    }
    if (verdict != true && otherwise_) visit(*otherwise_);
    survey.is_doubtful = is_doubtful_after || (is_doubtful_within && may_end);
    return goes_on;
  }

 private:
  struct Arm {
    std::unique_ptr<Value> test;
    Steps body;
  };

  static std::optional<bool> foresee(Value& test, Survey& survey) {
    if (!test.check(survey) || !test.is_known()) return std::nullopt;
    const sql::Outcome<bool> holds = sql::catching([&] { return test.holds(); });
    return holds ? std::optional(*holds) : std::nullopt;
  }

  [[gnu::noinline]] Flow fail() {
    return activation_.fail(sql::Failure{sql::Condition::case_not_found, "case not found",
                                         "CASE statement is missing ELSE part."});
  }

  Activation& activation_;
  std::optional<Value> operand_;
  std::optional<Receiver> holder_;
  std::vector<Arm> arms_;
  std::optional<Steps> otherwise_;
};

}  // namespace

StepPointer make_step(Place place, const plpgsql::Block& syntax) {
  return std::make_unique<BlockStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::Choice& syntax) {
  return std::make_unique<ChoiceStep>(place, syntax);
}

}  // namespace weir::routines
