#include "routines/cursor.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace weir::routines {
namespace {

using sql::Condition;

Cursor& opened(const Variable& variable) {
  if (variable.cursor->is_open) return *variable.cursor;
  sql::raise(
      sql::refuse(Condition::invalid_cursor_name, R"(cursor "{}" does not exist)", variable.name));
}

class OpenStep final : public Step {
 public:
  OpenStep(const Place& place, const plpgsql::Open& syntax)
      : variable_(find_cursor(place, syntax.cursor)), cursor_(*variable_.cursor) {
    if (syntax.command.has_value() == cursor_.query.has_value()) {
      sql::raise(sql::refuse(Condition::syntax_error,
                             R"(cursor "{}" needs a query either where it is declared or in OPEN)",
                             variable_.name));
    }
    if (syntax.command) query_.emplace(place, *syntax.command);
    std::vector<Variable*> wanted = cursor_.parameters;
    for (const plpgsql::Argument& argument : syntax.arguments) {
      const auto found = argument.name.empty()
                             ? wanted.begin()
                             : std::ranges::find(wanted, argument.name, &Variable::name);
      if (found == wanted.end()) break;
      arguments_.emplace_back(place, Reference{*found}, argument.value);
      wanted.erase(found);
    }
    if (!wanted.empty() || arguments_.size() != syntax.arguments.size()) {
      sql::raise(sql::refuse(Condition::syntax_error, R"(wrong arguments for cursor "{}")",
                             variable_.name));
    }
  }

  Flow run() override {
    if (cursor_.is_open) {
      sql::raise(sql::refuse(Condition::duplicate_cursor, R"(cursor "{}" already in use)",
                             variable_.name));
    }
    for (Assigner& argument : arguments_) argument.run();
    query().fill(cursor_.rows);
    cursor_.layout = query().layout();
    cursor_.position = 0;
    cursor_.is_open = true;
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    for (Assigner& argument : arguments_) argument.check(survey);
    cursor_.layout = query().check(survey);
    return true;
  }

 private:
  Query& query() { return query_ ? *query_ : *cursor_.query; }

  const Variable& variable_;
  Cursor& cursor_;
  std::optional<Query> query_;
  std::deque<Assigner> arguments_;
};

class FetchStep final : public Step {
 public:
  FetchStep(const Place& place, const plpgsql::Fetch& syntax)
      : activation_(place.activation),
        variable_(find_cursor(place, syntax.cursor)),
        is_absolute_(syntax.is_absolute),
        distance_(place, syntax.distance, &integer_type()),
        receiver_(place, syntax.targets) {}

  Flow run() override {
    Cursor& cursor = opened(variable_);
    const rows::Datum& distance = distance_.get();
    if (distance.is_null()) {
      sql::raise(sql::refuse(Condition::null_value_not_allowed,
                             "relative or absolute cursor position is null"));
    }
    const auto past_end = static_cast<int64_t>(cursor.rows.size()) + 1;
    const int64_t origin = !is_absolute_ ? cursor.position : distance.integer() < 0 ? past_end : 0;
    cursor.position = std::clamp<int64_t>(origin + distance.integer(), 0, past_end);
    const bool is_found = cursor.position > 0 && cursor.position < past_end;
    receiver_.take(cursor.layout, is_found ? cursor.rows[cursor.position - 1] : rows::RowView());
    activation_.row_count = is_found ? 1 : 0;
    activation_.set_found(is_found);
    return Flow::onward;
  }

  bool check(Survey& survey) override {
    distance_.check(survey);
    receiver_.check(survey, variable_.cursor->layout);
    return true;
  }

 private:
  Activation& activation_;
  const Variable& variable_;
  const bool is_absolute_;
  Value distance_;
  Receiver receiver_;
};

class CloseStep final : public Step {
 public:
  explicit CloseStep(const Variable& variable) : variable_(variable) {}

  Flow run() override {
    opened(variable_).close();
    return Flow::onward;
  }
  bool check(Survey& /*survey*/) override { return true; }

 private:
  const Variable& variable_;
};

}  // namespace

Variable& find_cursor(const Place& place, const plpgsql::Name& name) {
  Variable* found = find_variable(place.names, name).variable;
  if (found != nullptr && found->cursor != nullptr) return *found;
  sql::raise(sql::refuse(found == nullptr ? Condition::syntax_error : Condition::datatype_mismatch,
                         R"("{}" is not a known cursor)", dotted(name)));
}

StepPointer make_step(Place place, const plpgsql::Open& syntax) {
  return std::make_unique<OpenStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::Fetch& syntax) {
  return std::make_unique<FetchStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::Close& syntax) {
  return std::make_unique<CloseStep>(find_cursor(place, syntax.cursor));
}

}  // namespace weir::routines
