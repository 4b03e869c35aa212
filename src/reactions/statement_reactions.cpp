#include <array>
#include <bit>
#include <ranges>

#include "reactions/processor_state.hpp"
#include "reactions/refit.hpp"
#include "reactions/window.hpp"

namespace weir::reactions {
namespace {

using Timing = tables::Trigger::Timing;

/// A trigger that is compiled when it first fires.
struct Listener {
  tables::TriggerHandle trigger;
  Firing* compiled = nullptr;
};

/// The triggers of one operation, and the rows that it has changed in the statement under way.
struct Side {
  tables::Operation operation = tables::Operation::insert;
  std::vector<Listener> before_statement;
  std::vector<Listener> before_row;
  std::vector<Listener> after_row;
  std::vector<Listener> after_statement;
  std::vector<Listener> committed_row;
  std::vector<Listener> committed_statement;
  /// Whether anything reads the rows at the statement's end.
  bool keeps_rows = false;
  rows::Row old_rows;
  rows::Row new_rows;
};

/// Fires triggers in PostgreSQL's order. Each row enters the windows just before its AFTER
/// triggers fire, so that they see the same whether rows come together or one by one.
class StatementReactions final : public row_plans::Reactions {
 public:
  StatementReactions(Processor& processor, row_plans::Relation relation, Listeners listeners)
      : processor_(processor),
        relation_(std::move(relation)),
        window_tables_(std::move(listeners.windows)) {
    for (size_t bit = 0; bit < sides_.size(); ++bit) {
      Side& side = sides_[bit];
      side.operation = static_cast<tables::Operation>(1U << bit);
      side.keeps_rows = side.operation == tables::Operation::insert && !window_tables_.empty();
      bool is_used = side.keeps_rows;
      for (const auto& [trigger, operations] : listeners.triggers) {
        if ((operations & std::to_underlying(side.operation)) == 0) continue;
        enlist(side, trigger);
        is_used = true;
      }
      if (is_used) used_.push_back(&side);
    }
  }

  void begin() override {
    forget_rows();
    for (Side* side : used_) fire_statement(side->before_statement, {side->operation});
  }

  bool before(tables::Operation operation, rows::RowView old_row,
              std::span<rows::Datum> new_row) override {
    return std::ranges::all_of(side_of(operation).before_row, [&](Listener& listener) {
      Firing& firing = compiled(listener);
      return !firing.applies(old_row, new_row) ||
             firing.fire({operation, old_row, new_row}, new_row);
    });
  }

  void after(tables::Operation operation, rows::RowView old_row, rows::RowView new_row) override {
    Side& side = side_of(operation);
    for (Listener& listener : side.committed_row) {
      if (compiled(listener).applies(old_row, new_row)) queue(listener, side, old_row, new_row);
    }
    if (!side.keeps_rows) return;
    // WHEN is asked now, of the state that the row's change has left.
    for (Listener& listener : side.after_row) {
      verdicts_.push_back(compiled(listener).applies(old_row, new_row) ? 1 : 0);
    }
    changes_.push_back({&side, side.old_rows.size(), side.new_rows.size()});
    side.old_rows.insert(side.old_rows.end(), old_row.begin(), old_row.end());
    side.new_rows.insert(side.new_rows.end(), new_row.begin(), new_row.end());
  }

  void end() override {
    // These come first, so that follow-ups are in the order of the changes.
    for (Side* side : used_) queue_statement(*side);
    const uint8_t* verdict = verdicts_.data();
    for (const Change& change : changes_) {
      Side& side = *change.side;
      const routines::TriggerBody::Event event{
          side.operation, row_at(side.old_rows, change.old_place),
          row_at(side.new_rows, change.new_place), side.old_rows, side.new_rows};
      if (!window_tables_.empty()) enter_windows(event.new_row);
      for (Listener& listener : side.after_row) {
        if (*verdict++ != 0) listener.compiled->fire(event);
      }
    }
    // For INSERT ... ON CONFLICT, PostgreSQL fires those of UPDATE first.
    for (Side* side : used_ | std::views::reverse) {
      fire_statement(
          side->after_statement,
          {.operation = side->operation, .old_table = side->old_rows, .new_table = side->new_rows});
    }
    forget_rows();
  }

 private:
  struct Change {
    Side* side;
    size_t old_place;
    size_t new_place;
  };

  /// Above this, a large statement's room for rows is not kept for the next.
  static constexpr size_t max_kept_values = 64 * kib;

  static void enlist(Side& side, const tables::TriggerHandle& trigger) {
    const bool is_row = trigger->is_for_each_row;
    if (trigger->timing == Timing::before) {
      (is_row ? side.before_row : side.before_statement).push_back({trigger});
    } else if (trigger->timing == Timing::after) {
      (is_row ? side.after_row : side.after_statement).push_back({trigger});
      side.keeps_rows |= is_row || !trigger->old_table.empty() || !trigger->new_table.empty();
    } else if (trigger->timing == Timing::after_commit) {
      (is_row ? side.committed_row : side.committed_statement).push_back({trigger});
      side.keeps_rows |= !is_row;
    }
  }

  Side& side_of(tables::Operation operation) {
    return sides_[std::countr_zero(std::to_underlying(operation))];
  }

  Firing& compiled(Listener& listener) {
    if (listener.compiled == nullptr) {
      processor_.state().blame(processor_.transaction(), listener.trigger->id);
      listener.compiled = &processor_.firing(listener.trigger);
    }
    return *listener.compiled;
  }

  [[nodiscard]] rows::RowView row_at(const rows::Row& all, size_t place) const {
    return all.empty() ? rows::RowView() : std::span(all).subspan(place, relation_.columns.size());
  }

  void fire_statement(std::vector<Listener>& listeners, const routines::TriggerBody::Event& event) {
    for (Listener& listener : listeners) {
      if (Firing& firing = compiled(listener); firing.applies({}, {})) firing.fire(event);
    }
  }

  void queue(const Listener& listener, const Side& side, rows::RowView old_rows,
             rows::RowView new_rows) {
    processor_.transaction().followups().push_back({listener.trigger->id,
                                                    side.operation,
                                                    {old_rows.begin(), old_rows.end()},
                                                    {new_rows.begin(), new_rows.end()},
                                                    heading_});
  }

  /// A statement that changes nothing leaves nothing to follow up.
  void queue_statement(Side& side) {
    if (side.old_rows.empty() && side.new_rows.empty() &&
        side.operation != tables::Operation::truncate) {
      return;
    }
    for (Listener& listener : side.committed_statement) {
      if (compiled(listener).applies({}, {})) queue(listener, side, side.old_rows, side.new_rows);
    }
  }

  void enter_windows(rows::RowView row) {
    for (size_t index = 0; index < window_tables_.size(); ++index) {
      processor_.state().blame(processor_.transaction(), window_tables_[index]->id);
      if (index == windows_.size()) {
        windows_.push_back(make_window(processor_, relation_, window_tables_[index]));
      }
      windows_[index]->add(row);
    }
  }

  void forget_rows() {
    if (changes_.empty() && verdicts_.empty()) return;
    const bool was_large = changes_.size() * relation_.columns.size() > max_kept_values;
    const auto forget = [&](auto& list) {
      list.clear();
      if (was_large) list.shrink_to_fit();
    };
    forget(changes_);
    forget(verdicts_);
    for (Side* side : used_) {
      forget(side->old_rows);
      forget(side->new_rows);
    }
  }

  Processor& processor_;
  const row_plans::Relation relation_;
  const std::shared_ptr<const tables::Followup::Heading> heading_ = heading_of(relation_.columns);
  const std::vector<tables::TableHandle> window_tables_;
  std::vector<std::unique_ptr<Window>> windows_;
  std::array<Side, 4> sides_;
  std::vector<Side*> used_;
  std::vector<Change> changes_;
  /// For each change and each of its side's AFTER triggers, whether WHEN held.
  std::vector<uint8_t> verdicts_;
};

}  // namespace

std::unique_ptr<row_plans::Reactions> make_reactions(Processor& processor,
                                                     const row_plans::Relation& relation,
                                                     Listeners listeners) {
  return std::make_unique<StatementReactions>(processor, relation, std::move(listeners));
}

}  // namespace weir::reactions
