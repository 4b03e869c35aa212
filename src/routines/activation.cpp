#include "routines/activation.hpp"

#include "dialect/lexer.hpp"
#include "row_plans/machine_state.hpp"

#include <fmt/ranges.h>
#include <pthread.h>

#include <algorithm>
#include <duckdb/common/types/value.hpp>
#include <ranges>

#include "dialect/lexer.hpp"
#include "dialect/pg_catalog.hpp"
#include "plpgsql/parser.hpp"
#include "routines/receiver.hpp"
#include "rows/vectors.hpp"

namespace weir::routines {
namespace {

using tables::Operation;
using tables::Routine;

/// Past it, a deep recursion's further lines are left out.
constexpr size_t max_context_bytes = 8192;
constexpr size_t max_quoted_sql_bytes = 2048;

constexpr std::pair<Operation, std::string_view> operation_names[] = {
    {Operation::insert, "INSERT"},
    {Operation::update, "UPDATE"},
    {Operation::erase, "DELETE"},
    {Operation::truncate, "TRUNCATE"}};

std::string_view timing_name(tables::Trigger::Timing timing) {
  using enum tables::Trigger::Timing;
  return timing == before ? "BEFORE" : timing == every ? "EVERY" : "AFTER";
}

/// Calls are counted, but each may be deep within blocks and expressions. The lower half of the
/// stack is left for the innermost, and for DuckDB's binder.
void check_stack() {
  thread_local const uintptr_t middle = [] {
    pthread_attr_t attributes;
    void* lowest = nullptr;
    size_t size_bytes = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
      pthread_attr_getstack(&attributes, &lowest, &size_bytes);
      pthread_attr_destroy(&attributes);
    }
    return reinterpret_cast<uintptr_t>(lowest) + size_bytes / 2;
  }();
  if (reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) >= middle) return;
  sql::raise(sql::refuse(sql::Condition::statement_too_complex, "stack depth limit exceeded"));
}

void load_row(Variable& record, rows::RowView row) {
  if (row.empty() || !record.shape) return record.clear();
  std::ranges::copy(row.first(record.shape->cells.size()), record.shape->cells.begin());
  record.cell = rows::Datum(int64_t{0});
}

rows::Datum value_of(const Variable& variable) {
  if (!variable.is_record()) return variable.cell;
  if (variable.cell.is_true()) return {};
  duckdb::vector<duckdb::Value> children;
  for (const rows::Field& field : variable.shape->layout->fields) {
    children.push_back(rows::to_value(variable.shape->cells[children.size()], field.type.logical));
  }
  return rows::Datum::box(duckdb::Value::STRUCT(variable.type.logical, std::move(children)));
}

}  // namespace

plpgsql::Body parse_body(const Routine& routine) {
  using enum plpgsql::Owner::Gives;
  const plpgsql::Owner owner{routine.name,
                             routine.returns == Routine::Returns::trigger ? trigger
                             : routine.returns == Routine::Returns::set   ? set
                             : routine.outputs.empty()                    ? nothing
                                                                          : value,
                             routine.are_outputs_variables};
  return routine.language == Routine::Language::sql ? plpgsql::parse_sql(routine.body, owner)
                                                    : plpgsql::parse_plpgsql(routine.body, owner);
}

const rows::Type& integer_type() {
  static const rows::Type type = rows::Type::of(duckdb::LogicalTypeId::INTEGER);
  return type;
}

const rows::Type& text_type() {
  static const rows::Type type = rows::Type::of(duckdb::LogicalTypeId::VARCHAR);
  return type;
}

/// Lives during a call.
class Activation::Running {
 public:
  explicit Running(Activation& activation) : activation_(activation) {
    activation.caller_ = std::exchange(activation.runtime.running, &activation);
  }
  ~Running() {
    activation_.runtime.running = activation_.caller_;
    for (row_plans::RowBuffer& buffer : activation_.buffers_) buffer.clear();
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;

 private:
  Activation& activation_;
};

Activation::Activation(Runtime& shared, const Program& source)
    : runtime(shared),
      transaction(shared.machine.transaction()),
      program(source),
      routine(*source.routine) {
  Place place{*this};
  declare_parameters(place);
  if (routine.returns == Routine::Returns::trigger) declare_trigger_variables(place);
  if (routine.returns == Routine::Returns::set) results = &new_buffer();
  // A body in SQL has no such name.
  Place hidden = place;
  const bool is_sql = routine.language == Routine::Language::sql;
  found_ = &(is_sql ? hidden : place).declare(routine.name, "found", rows::boolean_type());
  needs_return_ = routine.returns == Routine::Returns::trigger ||
                  (!routine.outputs.empty() && outputs_.empty() && results == nullptr);
  const sql::Outcome<void> built =
      sql::catching([&] { steps_.emplace(place, program.body.statements); });
  if (!built) sql::raise(plpgsql::at_line(built.error(), routine.name, line_being_built));
}

Activation::~Activation() = default;

void Activation::declare_parameters(Place& place) {
  const auto declare_field = [&](const rows::Field& field) {
    return &place.declare(routine.name, field.name, field.type);
  };
  std::vector<Variable*> shared;
  for (const Routine::Parameter& input : routine.inputs) {
    inputs_.push_back(declare_field(input));
    if (input.mode == Routine::Parameter::Mode::inout) shared.push_back(inputs_.back());
  }
  if (routine.are_outputs_variables && routine.language == Routine::Language::plpgsql) {
    for (const rows::Field& output : routine.outputs) {
      const auto input = std::ranges::find(shared, output.name, &Variable::name);
      outputs_.push_back(input != shared.end() ? *input
                                               : pure_outputs_.emplace_back(declare_field(output)));
      if (input != shared.end()) shared.erase(input);
    }
  }
  // In PL/pgSQL, `$n` counts the OUT parameters too.
  std::vector<Variable*> numbered = inputs_;
  size_t position = 0;
  for (Variable* output : pure_outputs_) {
    const std::vector<bool>& is_input = routine.argument_is_input;
    while (position < numbered.size() && (position >= is_input.size() || is_input[position]))
      ++position;
    numbered.insert(numbered.begin() + position++, output);
  }
  for (size_t index = 0; index < numbered.size(); ++index) {
    place.add(routine.name, fmt::format("${}", index + 1), *numbered[index]);
  }
  output_row_.resize(routine.outputs.size());
  if (routine.outputs.size() == 1 &&
      (routine.outputs[0].name.empty() || routine.are_outputs_variables)) {
    result.type = routine.outputs[0].type;
  } else {
    result.fix_shape(routine.outputs);
  }
}

void Activation::declare_trigger_variables(Place& place) {
  new_row = &place.declare_record(routine.name, "new");
  old_row = &place.declare_record(routine.name, "old");
  const tables::Trigger unknown{};
  const tables::Trigger& trigger = program.trigger ? *program.trigger : unknown;
  const auto give = [&](const std::string& name, const rows::Type& type, rows::Datum value) {
    Variable& variable = place.declare(routine.name, name, type);
    variable.cell = std::move(value);
    variable.is_constant = true;
    variable.is_known = variable.tells_source = program.trigger != nullptr;
    return &variable;
  };
  const auto give_text = [&](const std::string& name, std::optional<std::string_view> text) {
    return give(name, text_type(), text ? rows::Datum(*text) : rows::Datum());
  };
  const auto& source = program.source;
  give_text("tg_name", trigger.name);
  give_text("tg_when", timing_name(trigger.timing));
  give_text("tg_level", trigger.is_for_each_row ? "ROW" : "STATEMENT");
  give_text("tg_table_schema",
            source.transform([](const auto& one) { return std::string_view(one.schema); }));
  place.add(routine.name, "tg_relname",
            *give_text("tg_table_name", source.transform([](const auto& one) {
              return std::string_view(one.name);
            })));
  give("tg_nargs", integer_type(), rows::Datum(std::ssize(trigger.arguments)));
  duckdb::vector<duckdb::Value> arguments(trigger.arguments.begin(), trigger.arguments.end());
  give("tg_argv", rows::Type::of(duckdb::LogicalType::LIST(text_type().logical)),
       arguments.empty()
           ? rows::Datum()
           : rows::Datum::box(duckdb::Value::LIST(text_type().logical, std::move(arguments))));
  operation_ = give_text("tg_op", std::nullopt);
  operation_->tells_source = false;
  if (!source) return;
  std::vector<rows::Field> columns(source->columns.begin(), source->columns.end());
  const std::vector<rows::Field> visible(columns.begin(), columns.begin() + source->visible_count);
  for (Variable* record : {new_row, old_row, &result}) record->fix_shape(visible);
  // A column without a name is hidden.
  if (columns.size() > visible.size()) columns.back().name.clear();
  old_table_ = {columns, &old_rows_};
  new_table_ = {columns, &new_rows_};
}

const row_plans::RowTable* Activation::transition_table(const std::string& name) const {
  if (!program.trigger || !program.source) return nullptr;
  if (sql::equal_ignoring_case(name, program.trigger->new_table)) return &new_table_;
  return sql::equal_ignoring_case(name, program.trigger->old_table) ? &old_table_ : nullptr;
}

void Activation::set_operation(Operation operation) {
  last_operation_ = operation;
  if (!program.source) return;
  operation_->cell = rows::Datum(
      std::ranges::find(operation_names, operation, &std::pair<Operation, std::string_view>::first)
          ->second);
}

void Activation::run() {
  check_stack();
  transaction.poll();
  set_found(false);
  row_count = 0;
  running_sql = nullptr;
  const Flow flow = steps_->run_catching();
  if (flow == Flow::returned || (flow != Flow::failed && !needs_return_)) return;
  if (flow != Flow::failed) {
    at = nullptr;
    fail({sql::Condition::function_executed_no_return_statement,
          fmt::format("control reached end of {} without RETURN",
                      program.trigger ? "trigger procedure" : "function")});
  }
  sql::raise(failure);
}

rows::RowView Activation::output_row() {
  if (outputs_.empty())
    return result.is_record() ? result.shape->cells : rows::RowView(&result.cell, 1);
  for (size_t index = 0; index < outputs_.size(); ++index)
    output_row_[index] = value_of(*outputs_[index]);
  return output_row_;
}

void Activation::add_result() { results->add(output_row()); }

void Activation::call(rows::RowView arguments, const row_plans::RowSink& sink) {
  const Running running(*this);
  for (size_t index = 0; index < inputs_.size(); ++index) {
    Variable& input = *inputs_[index];
    if (input.is_record()) {
      rows::Row fields;
      spread(arguments[index], fields);
      load_row(input, fields);
    } else {
      input.cell = arguments[index];
    }
  }
  for (Variable* output : pure_outputs_) output->clear();
  {
    const tables::Transaction::Frame frame(transaction, tables::Transaction::Frame::Kind::routine);
    run();
  }
  runtime.running = caller_;
  if (results == nullptr) {
    sink(output_row());
    return;
  }
  for (size_t index = 0; index < results->size(); ++index) {
    if (!sink((*results)[index])) return;
  }
}

bool Activation::fire(const TriggerBody::Event& event, std::span<rows::Datum> row) {
  const Running running(*this);
  if (last_operation_ != event.operation) set_operation(event.operation);
  load_row(*new_row, event.new_row);
  load_row(*old_row, event.old_row);
  old_rows_ = event.old_table;
  new_rows_ = event.new_table;
  run();
  if (returned_row == nullptr || returned_row->cell.is_true()) return false;
  if (row.empty()) return true;
  if (row.data() != event.new_row.data()) {
    // For the hidden key.
    std::ranges::copy(event.new_row.empty() ? event.old_row : event.new_row, row.begin());
  } else if (returned_row == new_row && new_row->assignments.empty()) {
    return true;
  }
  std::ranges::copy(returned_row->shape->cells, row.begin());
  return true;
}

std::string Activation::context() const {
  if (routine.language == Routine::Language::sql) {
    return fmt::format(R"(SQL function "{}")", routine.name);
  }
  std::string text;
  if (running_sql != nullptr && running_sql->size() <= max_quoted_sql_bytes) {
    text = fmt::format("SQL statement \"{}\"\n", *running_sql);
  }
  // PostgreSQL does not quote the words that only DuckDB reserves.
  const bool is_plain = sql::Lexer(routine.name).next().value() == routine.name;
  text.append("PL/pgSQL function ")
      .append(is_plain ? routine.name : sql::quote_identifier(routine.name));
  // A DO has no id.
  if (routine.id != tables::ObjectId()) {
    const auto type_name = [](const rows::Field& input) -> std::string_view {
      return input.type.name;
    };
    text += fmt::format("({})", fmt::join(routine.inputs | std::views::transform(type_name), ","));
  }
  if (at == nullptr) return text;
  return text + fmt::format(" line {} {}{}", at->line, at->title.starts_with("during") ? "" : "at ",
                            at->title);
}

std::string Activation::call_stack() const {
  std::string text = context();
  for (const Activation* outer = caller_; outer != nullptr && text.size() < max_context_bytes;
       outer = outer->caller_) {
    text.append("\n").append(outer->context());
  }
  return text;
}

Flow Activation::fail(sql::Failure cause) {
  failure = std::move(cause);
  failure.position = 0;
  if (failure.context.size() < max_context_bytes) {
    failure.context.append(failure.context.empty() ? "" : "\n").append(context());
  }
  running_sql = nullptr;
  return Flow::failed;
}

Flow Activation::fail(const std::exception& exception) {
  return fail(sql::translate(exception, {}));
}

std::vector<const rows::Datum*> Activation::cells_holding(const Variable& variable,
                                                          std::optional<size_t> field) const {
  if (variable.is_assigned(field ? variable.shape->layout->fields[*field].name : "")) return {};
  std::vector<const rows::Datum*> cells{field ? &variable.shape->cells[*field] : &variable.cell};
  for (const Variable& other : variables) {
    if (other.assignments.size() == 1 && std::ranges::contains(cells, other.copy_of) &&
        !std::ranges::contains(inputs_, &other)) {
      cells.push_back(&other.cell);
    }
  }
  return cells;
}

Reach Activation::inspect() {
  Survey pass{.lacks_source = new_row != nullptr && !program.trigger};
  survey = &pass;
  const auto check = [&] {
    pass.is_doubtful = false;
    steps_->check(pass);
  };
  sql::Outcome<void> outcome = sql::catching([&] {
    if (!program.source || program.trigger->operations == 0) {
      set_operation(Operation::insert);
      return check();
    }
    for (const Operation operation : operation_names | std::views::keys) {
      if ((program.trigger->operations & std::to_underlying(operation)) == 0) continue;
      set_operation(operation);
      check();
    }
  });
  survey = nullptr;
  if (!outcome) sql::raise(plpgsql::at_line(std::move(outcome.error()), routine.name, pass.line));
  Reach reach{std::move(pass.footprint)};
  for (const Variable* input : inputs_) reach.input_cells.push_back(cells_holding(*input, {}));
  if (!program.source) return reach;
  for (const Variable* record : {new_row, old_row}) {
    for (size_t column = 0; column < program.source->columns.size(); ++column) {
      reach.input_cells.emplace_back();
      if (column < program.source->visible_count)
        reach.input_cells.back() = cells_holding(*record, column);
    }
  }
  return reach;
}

row_plans::RowBuffer& Activation::new_buffer() {
  return buffers_.emplace_back(runtime.machine.state().allowance);
}

}  // namespace weir::routines
