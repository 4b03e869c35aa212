#include <fmt/format.h>

#include "dialect/lexer.hpp"
#include "plpgsql/parser.hpp"
#include "routines/call.hpp"
#include "routines/query.hpp"
#include "routines/receiver.hpp"

namespace weir::routines {
namespace {

using sql::Condition;

class RunStep final : public Step {
 public:
  RunStep(const Place& place, const plpgsql::Run& syntax)
      : activation_(place.activation), syntax_(syntax), query_(place, syntax.command) {
    if (!syntax.targets.empty()) receiver_.emplace(place, syntax.targets);
    const sql::Token first = sql::Lexer(syntax.command.sql.text).next();
    sets_found_ =
        !syntax.command.is_dynamic && !first.is("truncate") && !first.is("do") && !first.is("call");
  }

  Flow run() override {
    const row_plans::Statement& statement = query_.prepare();
    check_destination(statement);
    uint64_t count = 0;
    if (receiver_) {
      const bool wants_one =
          syntax_.is_strict || (statement.command != "SELECT" && !syntax_.command.is_dynamic);
      count = first_.read(query_, wants_one ? 2 : 1);
      if ((count == 0 && syntax_.is_strict) || (count > 1 && wants_one)) return refuse_count(count);
      receiver_->take(query_.layout(), first_.row());
    } else {
      count = query_.run(discard_);
    }
    activation_.row_count = count;
    if (sets_found_) activation_.set_found(count > 0);
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    const Layout layout = query_.check(survey);
    if (layout) survey.attempt([&] { check_destination(query_.prepare()); });
    if (receiver_) receiver_->check(survey, layout, query_.tells_source);
    return true;
  }

 private:
  void check_destination(const row_plans::Statement& statement) const {
    if (receiver_ ? !statement.columns.empty() : statement.columns.empty() || syntax_.discards_rows)
      return;
    refuse_destination();
  }

  [[noreturn]] void refuse_destination() const {
    if (receiver_) {
      sql::raise(
          sql::refuse(Condition::syntax_error, "INTO used with a command that cannot return data"));
    }
    sql::raise(
        sql::Failure{Condition::syntax_error, "query has no destination for result data",
                     "If you want to discard the results of a SELECT, use PERFORM instead."});
  }

  [[gnu::noinline]] Flow refuse_count(uint64_t count) {
    if (count == 0)
      return activation_.fail(sql::Failure{Condition::no_data_found, "query returned no rows"});
    return activation_.fail(
        sql::Failure{Condition::too_many_rows, "query returned more than one row"});
  }

  Activation& activation_;
  const plpgsql::Run& syntax_;
  Query query_;
  std::optional<Receiver> receiver_;
  FirstRow first_;
  bool sets_found_ = false;
  const row_plans::RowSink discard_ = [this](rows::RowView) {
    activation_.transaction.poll();
    return true;
  };
};

/// A CALL whose outputs go to the variables that are its arguments.
class CallStep final : public Step {
 public:
  CallStep(const Place& place, const plpgsql::Run& syntax)
      : place_(place), query_(place, syntax.command) {}

  Flow run() override {
    prepare();
    first_.read(query_, 1);
    receiver_->take(query_.layout(), first_.row());
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    if (survey.attempt([&] { prepare(); })) receiver_->check(survey, query_.layout());
    return true;
  }

 private:
  void prepare() {
    const row_plans::Statement& statement = query_.prepare();
    if (layout_ == query_.layout()) return;
    std::vector<plpgsql::Name> targets;
    for (const std::string& argument :
         dynamic_cast<const CallStatement&>(statement).output_arguments) {
      if (!targets.emplace_back(plpgsql::as_name(argument)).empty()) continue;
      sql::raise(sql::refuse(
          Condition::syntax_error,
          R"(procedure parameter "{}" is an output parameter but corresponding argument is not writable)",
          statement.columns[targets.size() - 1].name));
    }
    receiver_.emplace(place_, targets);
    layout_ = query_.layout();
  }

  const Place place_;
  Query query_;
  Layout layout_;
  std::optional<Receiver> receiver_;
  FirstRow first_;
};

}  // namespace

StepPointer make_step(Place place, const plpgsql::Run& syntax) {
  if (!syntax.discards_rows && sql::Lexer(syntax.command.sql.text).next().is("call")) {
    return std::make_unique<CallStep>(place, syntax);
  }
  return std::make_unique<RunStep>(place, syntax);
}

}  // namespace weir::routines
