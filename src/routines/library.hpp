#pragma once

#include "row_plans/relation.hpp"

/// Functions and procedures in PL/pgSQL and SQL, run on the row executor. Failures are raised, and
/// name the routine and the line in their context.
namespace weir::routines {

/// What a compiled body may touch.
struct Reach {
  row_plans::Footprint footprint;
  /// For each input, or each of NEW's columns and then OLD's, the cells that always hold its value:
  /// its own unless the body assigns to it, and those of variables that are only ever a copy of it.
  std::vector<std::vector<const rows::Datum*>> input_cells;
};

/// A trigger's function, compiled for its source. It may be entered again.
class TriggerBody {
 public:
  /// A row is empty where there is none. The tables have whole rows, one after another.
  struct Event {
    tables::Operation operation = tables::Operation::insert;
    rows::RowView old_row;
    rows::RowView new_row;
    rows::RowView old_table;
    rows::RowView new_table;
  };

  virtual ~TriggerBody() = default;

  /// False if it returned NULL. Otherwise the row that it returned goes to `result`, unless that is
  /// empty. `result` may be the event's new row. The caller makes the trigger's `Frame`.
  virtual bool fire(const Event& event, std::span<rows::Datum> result = {}) = 0;
  [[nodiscard]] virtual const Reach& reach() = 0;
};

/// The routines that one machine has compiled. Its owner clears it when the generation changes.
class Library {
 public:
  explicit Library(row_plans::Machine& machine);
  ~Library();

  void clear();

  [[nodiscard]] row_plans::Callee& callee(const tables::RoutineHandle& routine);
  [[nodiscard]] const Reach& reach(const tables::RoutineHandle& routine);
  /// `source` is null for a timer. It compiles at once, and lasts until `clear`.
  [[nodiscard]] TriggerBody& trigger(const tables::TriggerHandle& trigger,
                                     const row_plans::Relation* source);

  /// For CREATE: compiles a routine that is among the transaction's definitions. Of a trigger's
  /// function it compiles all that does not depend on the source.
  void check(const tables::RoutineHandle& routine);

  /// `text` is a CALL or a DO. A CALL's columns are the procedure's outputs.
  [[nodiscard]] row_plans::StatementPointer compile(const std::string& text,
                                                    row_plans::Scope& scope);
  /// For a client's CALL: the type of each `$n` that is a whole argument.
  [[nodiscard]] std::vector<std::optional<rows::Type>> parameter_types(
      const std::string& text, std::span<const std::optional<rows::Type>> declared);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::routines
