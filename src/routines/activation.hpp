#pragma once

#include <deque>

#include "dialect/duckdb_errors.hpp"
#include "plpgsql/syntax.hpp"
#include "routines/library.hpp"
#include "routines/step.hpp"
#include "row_plans/row_buffer.hpp"

namespace weir::routines {

/// What the routines of one machine share.
struct Runtime {
  row_plans::Machine& machine;
  Library& library;
  /// The innermost that is running.
  Activation* running = nullptr;
};

/// A routine's body, and for a trigger's function, what calls it.
struct Program {
  tables::RoutineHandle routine;
  tables::TriggerHandle trigger;
  std::optional<row_plans::Relation> source;
  plpgsql::Body body;
};

[[nodiscard]] plpgsql::Body parse_body(const tables::Routine& routine);

[[nodiscard]] const rows::Type& integer_type();
[[nodiscard]] const rows::Type& text_type();

/// One copy of a routine's variables, with the steps that are bound to them. It serves one call
/// after another, so a recursive routine has one for each level. Each step binds its SQL when it
/// first runs, unless a survey has.
class Activation {
 public:
  /// Both outlive it.
  Activation(Runtime& shared, const Program& source);
  ~Activation();

  /// These are as in `Callee` and `TriggerBody`.
  void call(rows::RowView arguments, const row_plans::RowSink& sink);
  bool fire(const TriggerBody::Event& event, std::span<rows::Datum> row);
  /// Binds the body, and raises what is wrong with it. Call it before anything else.
  [[nodiscard]] Reach inspect();

  /// Adds the context, and keeps the failure for a handler or the caller.
  Flow fail(sql::Failure cause);
  Flow fail(const std::exception& exception);
  /// The lines of context for this call and those that it is within.
  [[nodiscard]] std::string call_stack() const;
  /// It is emptied when a call ends.
  [[nodiscard]] row_plans::RowBuffer& new_buffer();
  [[nodiscard]] const row_plans::RowTable* transition_table(const std::string& name) const;
  void set_found(bool is_found) { found_->cell = rows::Datum(int64_t{is_found}); }
  /// Adds the current values of the outputs to the result of a function that returns a set.
  void add_result();

  Runtime& runtime;
  tables::Transaction& transaction;
  const Program& program;
  const tables::Routine& routine;

  std::deque<Variable> variables;
  std::deque<Entry> entries;
  /// What RETURN assigns to: a record if the routine gives a row.
  Variable result;
  /// For a function that returns a set.
  row_plans::RowBuffer* results = nullptr;
  /// For a trigger: NEW, OLD, `result` or null.
  const Variable* returned_row = nullptr;
  Variable* new_row = nullptr;
  Variable* old_row = nullptr;

  const Location* at = nullptr;
  /// The text of the statement that is running, if any.
  const std::string* running_sql = nullptr;
  /// Of the enclosure that EXIT or CONTINUE names.
  size_t jump_level = 0;
  sql::Failure failure{};
  uint64_t row_count = 0;

  size_t line_being_built = 1;
  Survey* survey = nullptr;

 private:
  class Running;

  void declare_parameters(Place& place);
  void declare_trigger_variables(Place& place);
  void set_operation(tables::Operation operation);
  void run();
  [[nodiscard]] rows::RowView output_row();
  [[nodiscard]] std::string context() const;
  [[nodiscard]] std::vector<const rows::Datum*> cells_holding(const Variable& variable,
                                                              std::optional<size_t> field) const;

  std::deque<row_plans::RowBuffer> buffers_;
  std::vector<Variable*> inputs_;
  /// Those that are variables, and of those, the ones that are not inputs too.
  std::vector<Variable*> outputs_;
  std::vector<Variable*> pure_outputs_;
  rows::Row output_row_;
  Variable* found_ = nullptr;
  bool needs_return_ = false;
  Activation* caller_ = nullptr;

  Variable* operation_ = nullptr;
  std::optional<tables::Operation> last_operation_;
  rows::RowView old_rows_;
  rows::RowView new_rows_;
  row_plans::RowTable old_table_;
  row_plans::RowTable new_table_;

  std::optional<Steps> steps_;
};

}  // namespace weir::routines
