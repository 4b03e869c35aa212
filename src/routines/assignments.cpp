#include <fmt/format.h>

#include <duckdb/common/types/value.hpp>

#include "dialect/text_input.hpp"
#include "dialect/token_reader.hpp"
#include "plpgsql/parser.hpp"
#include "routines/call.hpp"
#include "routines/site.hpp"
#include "rows/vectors.hpp"

namespace weir::routines {
namespace {

using sql::Condition;

class AssignStep final : public Step {
 public:
  AssignStep(const Place& place, const plpgsql::Assignment& syntax)
      : assigner_(place, find_target(place.names, syntax.target), syntax.value) {}

  Flow run() override {
    assigner_.run();
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    assigner_.check(survey);
    return true;
  }

 private:
  Assigner assigner_;
};

class AssignElementStep final : public Step {
 public:
  AssignElementStep(const Place& place, const plpgsql::Assignment& syntax)
      : subscript_(place, *syntax.subscript, &integer_type()),
        value_(place, syntax.value, find_target(place.names, syntax.target), true) {}

  Flow run() override {
    const rows::Datum& value = value_.get();
    const rows::Datum& subscript = subscript_.get();
    if (subscript.is_null()) {
      sql::raise(sql::refuse(Condition::null_value_not_allowed,
                             "array subscript in assignment must not be null"));
    }
    if (subscript.integer() < 1) {
      sql::raise(sql::refuse(Condition::feature_not_supported, "an array's subscripts start at 1"));
    }
    const size_t position = subscript.integer();
    sql::or_raise(sql::check_array_length(position));
    const Slot& slot = value_.slot();
    const duckdb::LogicalType& type = duckdb::ListType::GetChildType(slot.type->logical);
    duckdb::vector<duckdb::Value> elements;
    if (!slot.cell->is_null()) elements = duckdb::ListValue::GetChildren(slot.cell->boxed());
    if (elements.size() < position) elements.resize(position, duckdb::Value(type));
    elements[position - 1] = rows::to_value(value, type);
    slot.set(rows::Datum::box(duckdb::Value::LIST(type, std::move(elements))));
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    value_.check(survey);
    subscript_.check(survey);
    return true;
  }

 private:
  Value subscript_;
  Value value_;
};

/// Runs a statement, and keeps its first row.
class FirstRow {
 public:
  FirstRow()
      : sink_([this](rows::RowView row) {
          if (count_++ == 0) row_.assign(row.begin(), row.end());
          return count_ < wanted_;
        }) {}
  FirstRow(const FirstRow&) = delete;
  FirstRow& operator=(const FirstRow&) = delete;

  /// Gives the count of rows. A query stops after `wanted`.
  uint64_t read(Query& query, size_t wanted) {
    count_ = 0;
    wanted_ = wanted;
    return query.run(sink_);
  }
  /// Empty if there was none.
  [[nodiscard]] rows::RowView row() const { return count_ == 0 ? rows::RowView() : row_; }

 private:
  row_plans::RowSink sink_;
  rows::Row row_;
  size_t count_ = 0;
  size_t wanted_ = 0;
};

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

StepPointer make_step(Place place, const plpgsql::Assignment& syntax) {
  if (syntax.subscript) return std::make_unique<AssignElementStep>(place, syntax);
  return std::make_unique<AssignStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::Run& syntax) {
  if (!syntax.discards_rows && sql::Lexer(syntax.command.sql.text).next().is("call")) {
    return std::make_unique<CallStep>(place, syntax);
  }
  return std::make_unique<RunStep>(place, syntax);
}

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
