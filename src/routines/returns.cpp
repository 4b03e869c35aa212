#include <fmt/format.h>

#include "dialect/token_reader.hpp"
#include "routines/query.hpp"
#include "routines/receiver.hpp"

namespace weir::routines {
namespace {

using sql::Condition;

class ReturnStep final : public Step {
 public:
  ReturnStep(const Place& place, const plpgsql::Return& syntax)
      : activation_(place.activation), is_next_(syntax.is_next) {
    if (syntax.value) assigner_.emplace(place, Reference{&activation_.result}, *syntax.value);
  }

  Flow run() override {
    if (assigner_) assigner_->run();
    activation_.returned_row = &activation_.result;
    if (!is_next_) return Flow::returned;
    activation_.add_result();
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    if (assigner_) assigner_->check(survey);
    return is_next_;
  }

 private:
  Activation& activation_;
  const bool is_next_;
  std::optional<Assigner> assigner_;
};

/// A trigger's RETURN of the first of two rows that is not NULL, which need not be copied.
class ReturnRowStep final : public Step {
 public:
  ReturnRowStep(Activation& activation, const Variable* first, const Variable* second)
      : activation_(activation), first_(first), second_(second) {}

  Flow run() override {
    activation_.returned_row = first_ != nullptr && !first_->cell.is_true() ? first_ : second_;
    return Flow::returned;
  }
  bool check(Survey& /*survey*/) override { return false; }

 private:
  Activation& activation_;
  const Variable* first_;
  const Variable* second_;
};

StepPointer make_row_return(const Place& place, std::string_view text) {
  Activation& activation = place.activation;
  const auto is = [&](std::string_view phrase) {
    sql::TokenReader reader(text);
    return reader.accept(phrase) && reader.token().kind == sql::Token::Kind::end;
  };
  const auto named = [&](const std::string& name) {
    return find_variable(place.names, {&name, 1}).variable;
  };
  const Variable* newer = activation.new_row;
  const Variable* older = activation.old_row;
  if (named("new") != newer || named("old") != older) return nullptr;
  const auto choose = [&](const Variable* first, const Variable* second) {
    return std::make_unique<ReturnRowStep>(activation, first, second);
  };
  if (is("null")) return choose(nullptr, nullptr);
  if (is("new")) return choose(newer, nullptr);
  if (is("old")) return choose(older, nullptr);
  if (is("coalesce(new, old)")) return choose(newer, older);
  if (is("coalesce(old, new)")) return choose(older, newer);
  return nullptr;
}

class ReturnQueryStep final : public Step {
 public:
  ReturnQueryStep(const Place& place, const plpgsql::ReturnQuery& syntax)
      : activation_(place.activation),
        is_in_sql_(activation_.routine.language == tables::Routine::Language::sql),
        query_(place, syntax.command),
        receiver_(place, {Reference{activation_.results != nullptr ? &row_ : &activation_.result}},
                  rows::Assignment::column) {}

  Flow run() override {
    prepare();
    if (activation_.results == nullptr) {
      first_.read(query_, 1);
      receiver_.take(query_.layout(), first_.row());
      return Flow::returned;
    }
    activation_.row_count = query_.run([this](rows::RowView row) {
      activation_.transaction.poll();
      receiver_.take(query_.layout(), row);
      activation_.results->add(row_.shape->cells);
      return true;
    });
    activation_.set_found(activation_.row_count > 0);
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    if (query_.check(survey) && survey.attempt([&] { prepare(); }))
      receiver_.check(survey, query_.layout());
    return true;
  }

 private:
  static Variable row_of(const tables::Routine& routine) {
    Variable row;
    row.fix_shape(routine.outputs);
    return row;
  }

  void prepare() {
    const size_t given = query_.prepare().columns.size();
    const size_t wanted = activation_.routine.outputs.size();
    if (given == wanted || wanted == 0) return;
    sql::raise(sql::Failure{
        .condition =
            is_in_sql_ ? Condition::invalid_function_definition : Condition::datatype_mismatch,
        .message = "structure of query does not match function result type",
        .detail = fmt::format(
            "Number of returned columns ({}) does not match expected column count ({}).", given,
            wanted)});
  }

  Activation& activation_;
  const bool is_in_sql_;
  Variable row_ = row_of(activation_.routine);
  Query query_;
  Receiver receiver_;
  FirstRow first_;
};

}  // namespace

StepPointer make_step(Place place, const plpgsql::Return& syntax) {
  if (place.activation.new_row != nullptr) {
    if (StepPointer step = make_row_return(place, syntax.value->text)) return step;
  }
  return std::make_unique<ReturnStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::ReturnQuery& syntax) {
  return std::make_unique<ReturnQueryStep>(place, syntax);
}

}  // namespace weir::routines
