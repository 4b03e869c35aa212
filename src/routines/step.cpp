#include "routines/step.hpp"

#include <algorithm>

#include "plpgsql/conditions.hpp"
#include "routines/activation.hpp"

namespace weir::routines {

void Place::add(const std::string& label, const std::string& name, Variable& variable) {
  names = &activation.entries.emplace_back(names, label, name, &variable);
}

Variable& Place::declare(const std::string& label, const std::string& name, rows::Type type) {
  Variable& variable = activation.variables.emplace_back();
  variable.name = name;
  if (type.logical.id() == duckdb::LogicalTypeId::STRUCT) variable.fix_shape(fields_of(type));
  variable.type = std::move(type);
  add(label, name, variable);
  return variable;
}

Variable& Place::declare_record(const std::string& label, const std::string& name) {
  Variable& variable = declare(label, name, {});
  variable.kind = Variable::Kind::record;
  variable.clear();
  return variable;
}

bool Survey::attempt(const std::function<void()>& bind) {
  lacks_shape = false;
  const sql::Outcome<void> outcome = sql::catching(bind);
  if (outcome) return true;
  const sql::Condition condition = outcome.error().condition;
  const bool may_work = lacks_shape || (is_doubtful && condition != sql::Condition::syntax_error) ||
                        // It may be a transition table.
                        (lacks_source && condition == sql::Condition::undefined_table) ||
                        std::ranges::any_of(expected, [&](std::string_view handled) {
                          return plpgsql::covers(handled, sql::sqlstate(outcome.error()));
                        });
  if (!may_work) sql::raise(outcome.error());
  footprint.is_open_ended |= lacks_shape;
  return false;
}

Steps::Steps(const Place& place, const plpgsql::Statements& statements)
    : activation_(place.activation) {
  for (const plpgsql::Statement& statement : statements) {
    activation_.line_being_built = statement.line;
    add(std::visit([&](const auto& syntax) { return make_step(place, syntax); }, statement.node),
        {statement.line, statement.title});
  }
}

void Steps::add(StepPointer step, Location location) {
  step->location = location;
  steps_.push_back(std::move(step));
}

Flow Steps::run() {
  for (const StepPointer& step : steps_) {
    activation_.at = &step->location;
    if (const Flow flow = step->run(); flow != Flow::onward) return flow;
  }
  return Flow::onward;
}

Flow Steps::run_catching() {
  try {
    return run();
  } catch (const std::exception& exception) {
    return activation_.fail(exception);
  }
}

bool Steps::check(Survey& survey) {
  return std::ranges::all_of(steps_, [&](const StepPointer& step) {
    survey.line = step->location.line;
    return step->check(survey);
  });
}

}  // namespace weir::routines
