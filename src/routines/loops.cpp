#include <fmt/format.h>

#include "routines/cursor.hpp"

namespace weir::routines {
namespace {

/// What all loops share. Each gives `repeat` a function that prepares a turn, or says that there is
/// none.
class LoopStep : public Step {
 protected:
  /// `place` has the loop's own variables.
  LoopStep(const Place& place, const plpgsql::Enclosure& syntax)
      : activation_(place.activation), level_(syntax.level), body_(place, syntax.body) {}

  Flow repeat(auto advance) {
    while (true) {
      activation_.at = &location;
      activation_.transaction.poll();
      if (!advance()) return Flow::onward;
      const Flow flow = body_.run();
      if (flow == Flow::onward) continue;
      if ((flow != Flow::exit && flow != Flow::next_turn) || activation_.jump_level != level_)
        return flow;
      if (flow == Flow::exit) return Flow::onward;
    }
  }

  /// Calls `enter` with each number below `count`, and sets FOUND.
  Flow count_to(size_t count, auto enter) {
    size_t done = 0;
    const Flow flow = repeat([&] {
      if (done == count) return false;
      enter(done++);
      return true;
    });
    if (flow != Flow::failed) activation_.set_found(count > 0);
    return flow;
  }

  bool check_body(Survey& survey) {
    body_.check(survey);
    return true;
  }

 private:
  Activation& activation_;
  const size_t level_;
  Steps body_;
};

class WhileStep final : public LoopStep {
 public:
  WhileStep(const Place& place, const plpgsql::Loop& syntax) : LoopStep(place, syntax) {
    if (syntax.condition) condition_.emplace(place, *syntax.condition, &rows::boolean_type());
  }

  Flow run() override {
    return repeat([&] { return !condition_ || condition_->holds(); });
  }

  bool check(Survey& survey) override {
    if (condition_) condition_->check(survey);
    return check_body(survey);
  }

 private:
  std::optional<Value> condition_;
};

class CountStep final : public LoopStep {
 public:
  CountStep(const Place& outside, const Place& inside, const plpgsql::CountLoop& syntax)
      : LoopStep(inside, syntax),
        counter_(*inside.names->variable),
        direction_(syntax.is_reversed ? -1 : 1),
        first_(outside, syntax.first, &integer_type()),
        last_(outside, syntax.last, &integer_type()) {
    if (syntax.step) step_.emplace(outside, *syntax.step, &integer_type());
  }

  Flow run() override {
    const int64_t first = number(first_, "lower bound");
    const int64_t span = (number(last_, "upper bound") - first) * direction_;
    const int64_t step = step_ ? number(*step_, "BY value") : 1;
    if (step <= 0) {
      sql::raise(sql::refuse(sql::Condition::invalid_parameter_value,
                             "BY value of FOR loop must be greater than zero"));
    }
    return count_to(span < 0 ? 0 : span / step + 1, [&](int64_t turn) {
      counter_.cell = rows::Datum(first + turn * step * direction_);
    });
  }

  bool check(Survey& survey) override {
    first_.check(survey);
    last_.check(survey);
    if (step_) step_->check(survey);
    return check_body(survey);
  }

 private:
  static int64_t number(Value& value, std::string_view role) {
    if (const rows::Datum& datum = value.get(); !datum.is_null()) return datum.integer();
    sql::raise(
        sql::refuse(sql::Condition::null_value_not_allowed, "{} of FOR loop cannot be null", role));
  }

  Variable& counter_;
  const int64_t direction_;
  Value first_;
  Value last_;
  std::optional<Value> step_;
};

/// It reads all the rows first, since its body may write.
class QueryLoopStep final : public LoopStep {
 public:
  QueryLoopStep(const Place& place, const plpgsql::RowLoop& syntax, const plpgsql::Command& command)
      : LoopStep(place, syntax),
        query_(place, command),
        receiver_(place, syntax.targets),
        rows_(place.activation.new_buffer()) {}

  Flow run() override {
    query_.fill(rows_);
    if (rows_.size() == 0) receiver_.take(query_.layout(), {});
    const Flow flow =
        count_to(rows_.size(), [&](size_t turn) { receiver_.take(query_.layout(), rows_[turn]); });
    rows_.clear();
    return flow;
  }

  bool check(Survey& survey) override {
    const Layout layout = query_.check(survey);
    receiver_.check(survey, layout, query_.tells_source);
    return check_body(survey);
  }

 private:
  Query query_;
  Receiver receiver_;
  row_plans::RowBuffer& rows_;
};

class CursorLoopStep final : public LoopStep {
 public:
  CursorLoopStep(const Place& outside, const Place& inside, const plpgsql::RowLoop& syntax,
                 const plpgsql::Open& open)
      : LoopStep(inside, syntax),
        activation_(inside.activation),
        open_(make_step(outside, open)),
        cursor_(*find_cursor(outside, open.cursor).cursor),
        receiver_(inside, syntax.targets) {}

  Flow run() override {
    // A failure in an earlier run may have left it open.
    if (std::exchange(has_opened_, true)) cursor_.close();
    open_->run();
    const bool is_found = cursor_.rows.size() > 0;
    const Flow flow = repeat([&] {
      if (cursor_.position >= static_cast<int64_t>(cursor_.rows.size())) return false;
      receiver_.take(cursor_.layout, cursor_.rows[cursor_.position++]);
      return true;
    });
    cursor_.close();
    has_opened_ = false;
    activation_.set_found(is_found);
    return flow;
  }

  bool check(Survey& survey) override {
    open_->check(survey);
    receiver_.check(survey, cursor_.layout);
    return check_body(survey);
  }

 private:
  Activation& activation_;
  StepPointer open_;
  Cursor& cursor_;
  Receiver receiver_;
  bool has_opened_ = false;
};

class ArrayLoopStep final : public LoopStep {
 public:
  ArrayLoopStep(const Place& place, const plpgsql::ArrayLoop& syntax)
      : LoopStep(place, syntax), array_(place, syntax.array), receiver_(place, syntax.targets) {}

  Flow run() override {
    const Layout& layout = prepare();
    const rows::Datum& array = array_.get();
    if (array.is_null()) {
      sql::raise(sql::refuse(sql::Condition::null_value_not_allowed,
                             "FOREACH expression must not be null"));
    }
    spread(array, elements_);
    const bool are_rows = element_id() == duckdb::LogicalTypeId::STRUCT;
    return count_to(elements_.size(), [&](size_t turn) {
      if (are_rows) spread(elements_[turn], fields_);
      receiver_.take(layout, are_rows ? fields_ : rows::RowView(&elements_[turn], 1));
    });
  }

  bool check(Survey& survey) override {
    Layout layout;
    survey.attempt([&] { layout = prepare(); });
    receiver_.check(survey, layout, array_.tells_source);
    return check_body(survey);
  }

 private:
  [[nodiscard]] duckdb::LogicalTypeId element_id() const {
    return duckdb::ListType::GetChildType(array_.formula().type.logical).id();
  }

  const Layout& prepare() {
    array_.prepare();
    const rows::Type& type = array_.formula().type;
    if (type.logical.id() != duckdb::LogicalTypeId::LIST) {
      sql::raise(sql::refuse(sql::Condition::datatype_mismatch,
                             "FOREACH expression must yield an array, not type {}", type.name));
    }
    if (element_id() == duckdb::LogicalTypeId::LIST) {
      sql::raise(sql::refuse(sql::Condition::feature_not_supported,
                             "FOREACH over an array of several dimensions is not supported"));
    }
    return array_.layout(true);
  }

  Value array_;
  Receiver receiver_;
  rows::Row elements_;
  rows::Row fields_;
};

class JumpStep final : public Step {
 public:
  JumpStep(const Place& place, const plpgsql::Jump& syntax)
      : activation_(place.activation), syntax_(syntax) {
    if (syntax.condition) condition_.emplace(place, *syntax.condition, &rows::boolean_type());
  }

  Flow run() override {
    if (condition_ && !condition_->holds()) return Flow::onward;
    activation_.jump_level = syntax_.level;
    return syntax_.is_exit ? Flow::exit : Flow::next_turn;
  }

  bool check(Survey& survey) override {
    if (!condition_) return false;
    condition_->check(survey);
    survey.is_doubtful |= condition_->tells_source;
    return true;
  }

 private:
  Activation& activation_;
  const plpgsql::Jump& syntax_;
  std::optional<Value> condition_;
};

}  // namespace

StepPointer make_step(Place place, const plpgsql::Loop& syntax) {
  return std::make_unique<WhileStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::CountLoop& syntax) {
  Place inside = place;
  inside.declare(syntax.label, syntax.counter, integer_type()).assignments.emplace_back();
  return std::make_unique<CountStep>(place, inside, syntax);
}

StepPointer make_step(Place place, const plpgsql::RowLoop& syntax) {
  if (const auto* command = std::get_if<plpgsql::Command>(&syntax.source)) {
    return std::make_unique<QueryLoopStep>(place, syntax, *command);
  }
  Place inside = place;
  inside.declare_record(syntax.label, syntax.targets[0][0]);
  return std::make_unique<CursorLoopStep>(place, inside, syntax,
                                          std::get<plpgsql::Open>(syntax.source));
}

StepPointer make_step(Place place, const plpgsql::ArrayLoop& syntax) {
  return std::make_unique<ArrayLoopStep>(place, syntax);
}

StepPointer make_step(Place place, const plpgsql::Jump& syntax) {
  return std::make_unique<JumpStep>(place, syntax);
}

}  // namespace weir::routines
