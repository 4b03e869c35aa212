#include "routines/query.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "dialect/lexer.hpp"
#include "row_writes/compile.hpp"

namespace weir::routines {
namespace {

using sql::Condition;

/// For each EXECUTE.
constexpr size_t max_recent_statements = 32;

}  // namespace

/// An EXECUTE sees no variable.
class Query::Arguments final : public RoutineScope {
 public:
  Arguments(const Activation& activation, const Prepared& prepared)
      : RoutineScope(activation), prepared_(prepared) {}

  std::optional<row_plans::Variable> parameter(size_t index) override {
    if (index >= prepared_.arguments.size()) return {};
    return row_plans::Variable{{"", prepared_.argument_types[index]}, &prepared_.arguments[index]};
  }

 private:
  const Prepared& prepared_;
};

Query::Query(const Place& place, const plpgsql::Command& command) : Site(place), sql_(command.sql) {
  if (command.is_dynamic) {
    text_.emplace(place, command.sql, &text_type());
  } else {
    fixed_.text = sql_.text;
  }
  for (const plpgsql::Sql& argument : command.arguments) arguments_.emplace_back(place, argument);
}

void Query::compile(Prepared& prepared, row_plans::Scope& scope) {
  const Runtime& runtime = activation().runtime;
  const sql::Token first = sql::Lexer(prepared.text).next();
  const bool is_call = first.is("call") || first.is("do");
  prepared.statement = is_call ? runtime.library.compile(prepared.text, scope)
                               : row_writes::compile(runtime.machine, prepared.text, scope);
  const row_plans::Statement& statement = *prepared.statement;
  if (statement.command != "SELECT" &&
      activation().routine.volatility != tables::Routine::Volatility::is_volatile) {
    sql::raise(sql::refuse(Condition::feature_not_supported,
                           "{} is not allowed in a non-volatile function", statement.command));
  }
  prepared.layout = make_layout(statement.columns, statement.is_literal);
}

void Query::bind() {
  rebind(sql_, [&](row_plans::Scope& scope) {
    compile(fixed_, scope);
    return &fixed_.statement->footprint;
  });
}

void Query::prepare_dynamic() {
  const rows::Datum text = text_->get();
  if (text.is_null()) {
    sql::raise(
        sql::refuse(Condition::null_value_not_allowed, "query string argument of EXECUTE is null"));
  }
  for (Value& argument : arguments_) argument.prepare();
  const auto type_of = [](const Value& argument) -> const rows::Type& {
    return argument.formula().type;
  };
  const auto known = recent_.find(text.bytes());
  if (known != recent_.end() &&
      std::ranges::equal(known->second->argument_types, arguments_, {}, {}, type_of)) {
    current_ = known->second.get();
  } else {
    auto fresh = std::make_unique<Prepared>(std::string(text.bytes()));
    for (const Value& argument : arguments_) fresh->argument_types.push_back(type_of(argument));
    fresh->arguments.resize(arguments_.size());
    Arguments scope(activation(), *fresh);
    compile(*fresh, scope);
    if (recent_.size() == max_recent_statements) recent_.clear();
    current_ = fresh.get();
    recent_[current_->text] = std::move(fresh);
    activation().transaction.check_time();
  }
  for (size_t index = 0; index < arguments_.size(); ++index) {
    current_->arguments[index] = arguments_[index].get();
  }
}

void Query::fill(row_plans::RowBuffer& buffer) {
  if (const row_plans::Statement& statement = prepare(); statement.columns.empty()) {
    sql::raise(sql::Failure{
        .condition = Condition::syntax_error,
        .message = fmt::format("{} without RETURNING gives no rows", statement.command),
        .code = "42P11"});
  }
  buffer.clear();
  run([&](rows::RowView row) {
    activation().transaction.poll();
    buffer.add(row);
    return true;
  });
}

Layout Query::check(Survey& survey) {
  if (!text_) return survey.attempt([&] { prepare(); }) ? layout() : nullptr;
  survey.footprint.is_open_ended = true;
  text_->check(survey);
  for (Value& argument : arguments_) argument.check(survey);
  return nullptr;
}

}  // namespace weir::routines
