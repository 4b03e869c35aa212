#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "reactions/processor_state.hpp"
#include "reactions/refit.hpp"
#include "row_plans/compile.hpp"

namespace weir::reactions {
namespace {

using row_plans::Variable;
using sql::Condition;
using tables::Operation;

/// A compiled WHEN, with the cells of OLD and NEW that it reads.
class When final : row_plans::Scope {
 public:
  When(row_plans::Machine& machine, const tables::Trigger& trigger,
       const row_plans::Relation* source)
      : trigger_(trigger), source_(source) {
    const size_t width = source != nullptr ? source->columns.size() : 0;
    old_cells_.resize(width);
    new_cells_.resize(width);
    search_path = &machine.transaction().definitions()->routines.at(trigger.function)->search_path;
    row_plans::Formula formula = row_plans::compile_formula(machine, trigger.condition, *this);
    const rows::Type& boolean = rows::boolean_type();
    if (formula.type != boolean && !formula.is_literal) {
      sql::raise(sql::refuse(Condition::datatype_mismatch,
                             "argument of WHEN must be type boolean, not type {}",
                             formula.type.name));
    }
    value_ = rows::assign(machine.context(), std::move(formula.value), formula.type, boolean,
                          rows::Assignment::column, formula.is_literal);
  }

  bool holds(rows::RowView old_row, rows::RowView new_row) {
    std::ranges::copy(old_row, old_cells_.begin());
    std::ranges::copy(new_row, new_cells_.begin());
    return value_->holds();
  }

 private:
  std::optional<Variable> variable(std::span<const std::string> name) override {
    const auto fields = name.size() == 2 ? record(name.first(1)) : std::nullopt;
    if (!fields) return {};
    const auto found = sql::find_named(*fields, name[1]);
    if (found != fields->end()) return *found;
    sql::raise(sql::refuse(Condition::undefined_column, "column {}.{} does not exist",
                           sql::to_lower(name[0]), name[1]));
  }

  std::optional<std::vector<Variable>> record(std::span<const std::string> name) override {
    const bool is_old = sql::equal_ignoring_case(name[0], "old");
    if (name.size() != 1 || (!is_old && !sql::equal_ignoring_case(name[0], "new"))) return {};
    check_has_row(is_old);
    std::vector<Variable> fields;
    for (size_t place = 0; place < source_->visible_count; ++place) {
      const rows::Field& column = source_->columns[place];
      fields.push_back({column, &(is_old ? old_cells_ : new_cells_)[place]});
    }
    return fields;
  }

  void check_has_row(bool is_old) const {
    if (!trigger_.is_for_each_row) {
      sql::raise(sql::refuse(Condition::invalid_object_definition,
                             "statement trigger's WHEN condition cannot reference column values"));
    }
    const Operation lacking = is_old ? Operation::insert : Operation::erase;
    if ((trigger_.operations & std::to_underlying(lacking)) == 0) return;
    sql::raise(sql::refuse(Condition::invalid_object_definition,
                           "{} trigger's WHEN condition cannot reference {} values",
                           is_old ? "INSERT" : "DELETE", is_old ? "OLD" : "NEW"));
  }

  const tables::Trigger& trigger_;
  const row_plans::Relation* source_;
  rows::Row old_cells_;
  rows::Row new_cells_;
  rows::ExpressionPointer value_;
};

class TriggerFiring final : public Firing {
 public:
  TriggerFiring(Processor& processor, tables::TriggerHandle trigger)
      : processor_(processor), trigger_(std::move(trigger)) {
    if (!trigger_->condition.empty()) spare_conditions_.push_back(compile_condition());
  }

  bool applies(rows::RowView old_row, rows::RowView new_row) override {
    if (trigger_->condition.empty()) return true;
    processor_.state().blame(transaction_, trigger_->id);
    // A function in it may set the trigger off again, which then needs a copy of its own.
    if (spare_conditions_.empty()) spare_conditions_.push_back(compile_condition());
    std::unique_ptr<When> condition = std::move(spare_conditions_.back());
    spare_conditions_.pop_back();
    const bool holds = condition->holds(old_row, new_row);
    spare_conditions_.push_back(std::move(condition));
    return holds;
  }

  bool fire(const routines::TriggerBody::Event& event, std::span<rows::Datum> result) override {
    processor_.state().blame(transaction_, trigger_->id);
    const tables::Transaction::Frame frame(transaction_, tables::Transaction::Frame::Kind::trigger);
    transaction_.poll();
    ++count_;
    processor_.state().has_fired = true;
    return body_.fire(event, result);
  }

  void follow_up(const tables::Followup& followup) override {
    if (refitted_heading_ != followup.heading) {
      refit_.emplace(*followup.heading, source_.value().columns);
      refitted_heading_ = followup.heading;
    }
    const Refit& refit = refit_.value();
    if (refit.changes_nothing())
      return fire_for(followup.operation, followup.old_rows, followup.new_rows);
    fire_for(followup.operation, refit.apply(followup.old_rows), refit.apply(followup.new_rows));
  }

  const routines::Reach& reach() override { return body_.reach(); }

 private:
  void fire_for(Operation operation, rows::RowView old_rows, rows::RowView new_rows) {
    routines::TriggerBody::Event event{
        .operation = operation, .old_table = old_rows, .new_table = new_rows};
    if (!trigger_->is_for_each_row) {
      fire(event, {});
      return;
    }
    const size_t width = source_.value().columns.size();
    // A stream may have no columns.
    const size_t end = width == 0 ? 1 : std::max(old_rows.size(), new_rows.size());
    for (size_t first = 0; first < end; first += std::max<size_t>(width, 1)) {
      if (!old_rows.empty()) event.old_row = old_rows.subspan(first, width);
      if (!new_rows.empty()) event.new_row = new_rows.subspan(first, width);
      fire(event, {});
    }
  }

  [[nodiscard]] const row_plans::Relation* source() const { return source_ ? &*source_ : nullptr; }

  std::unique_ptr<When> compile_condition() {
    return std::make_unique<When>(processor_.machine(), *trigger_, source());
  }

  Processor& processor_;
  tables::Transaction& transaction_ = processor_.transaction();
  const tables::TriggerHandle trigger_;
  const std::optional<row_plans::Relation> source_ = trigger_->source.transform(
      [this](tables::RelationId id) { return row_plans::find_relation(processor_.machine(), id); });
  routines::TriggerBody& body_ = processor_.routines().trigger(trigger_, source());
  uint64_t& count_ = processor_.state().firing_counts[trigger_->id];
  std::vector<std::unique_ptr<When>> spare_conditions_;
  std::shared_ptr<const tables::Followup::Heading> refitted_heading_;
  std::optional<Refit> refit_;
};

}  // namespace

std::unique_ptr<Firing> make_firing(Processor& processor, const tables::TriggerHandle& trigger) {
  return std::make_unique<TriggerFiring>(processor, trigger);
}

}  // namespace weir::reactions
