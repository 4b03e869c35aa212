#include "ddl/windows.hpp"

#include "ddl/actions.hpp"
#include "ddl/claims.hpp"
#include "ddl/expressions.hpp"
#include "ddl/table_editor.hpp"
#include "ddl/triggers.hpp"
#include "row_plans/compile.hpp"

namespace weir::ddl {
namespace {

/// A century, which leaves room for sums with any timestamp that is in use.
constexpr int64_t max_days = 36'525;
constexpr int64_t microseconds_per_day = 86'400'000'000;

size_t time_column_of(const Table& table, const std::string& name) {
  const auto column = std::ranges::find_if(
      table.columns, [&](const Column& one) { return sql::equal_ignoring_case(one.name, name); });
  if (column == table.columns.end() && name == "_timestamp")
    reject_unsupported("a window by _timestamp", "Name one of the stream's own columns.");
  if (column == table.columns.end())
    reject(Condition::undefined_column, R"(column "{}" does not exist)", name);
  if (column->type.name != "date" && (!sql::to_lower(column->type.name).starts_with("timestamp") ||
                                      column->type.logical.IsNested())) {
    reject(Condition::datatype_mismatch,
           R"(column "{}" is of type {}, and not a date or a timestamp)", name, column->type.name);
  }
  return column - table.columns.begin();
}

}  // namespace

std::chrono::microseconds duration_of(Editor& editor, const std::string& expression) {
  check_no_subquery(expression, "an interval");
  row_plans::Scope scope;
  const rows::Datum value = without_position([&] {
    return row_plans::compile_formula(editor.machine(), "(" + expression + ")", scope,
                                      type_named("interval"), rows::Assignment::column)
        .value->evaluate();
  });
  const sql::Interval interval = value.is_null() ? sql::Interval{} : value.interval();
  if (interval.months != 0 || std::abs(int64_t{interval.days}) > max_days ||
      std::abs(interval.microseconds / microseconds_per_day) > max_days) {
    reject(Condition::invalid_parameter_value,
           "the interval must be in days or smaller units, and of at most {} days", max_days);
  }
  return std::chrono::microseconds(interval.days * microseconds_per_day + interval.microseconds);
}

std::string listener_needing(const Definitions& definitions, StreamId stream,
                             std::string_view column, bool keeps_name) {
  const std::string word = sql::to_lower(column);
  for (const TableHandle& window : definitions.windows_on(stream)) {
    const auto is_it = [&](const Column& one) { return sql::equal_ignoring_case(one.name, word); };
    if (std::ranges::any_of(window->columns, is_it)) return "window " + window->name;
  }
  const tables::ViewHandle own = definitions.view_into(stream);
  const auto is_it = [&](const rows::Field& one) {
    return sql::equal_ignoring_case(one.name, word);
  };
  if (own && std::ranges::any_of(own->columns, is_it)) return "its query";
  for (const tables::ViewHandle& view : definitions.views_on({true, stream.value})) {
    const auto is_used = [&](const auto& one) { return one.is_used && is_it(one); };
    if (std::ranges::none_of(view->input({true, stream.value})->columns, is_used)) continue;
    return view->target ? "a derived stream"
                        : "materialized view " + definitions.tables.at(view->id)->name;
  }
  if (keeps_name) return {};
  for (const TriggerHandle& trigger : definitions.triggers_on({true, stream.value})) {
    if (words_in(trigger->condition).contains(word) ||
        words_in(definitions.routines.at(trigger->function)->body).contains(word)) {
      return "trigger " + trigger->name;
    }
  }
  return {};
}

void carry_out(const CreateWindow& statement, Editor& editor) {
  const Name name = editor.place(statement.name);
  if (!editor.check_free(name, statement.if_not_exists)) return;
  const std::optional<Relation> source = editor.find(statement.stream);
  if (!source)
    reject(Condition::undefined_table, R"(stream "{}" does not exist)", statement.stream.text());
  if (!source->stream)
    reject(Condition::wrong_object_type, R"("{}" is not a stream)", statement.stream.name);

  TableEditor made(editor, name);
  tables::Window& window = made.table.window.emplace();
  window.stream = source->stream->id;
  window.frame_space = editor.new_id();
  const row_plans::Relation stream = watch_stream(editor, window.stream);
  for (const Column& column : stream.columns)
    made.append_column({{column.name, type_named(column.type.name)}});
  if (stream.columns.empty()) {
    sql::raise(sql::Failure{Condition::object_not_in_prerequisite_state,
                            fmt::format(R"(stream "{}" has no columns yet)", stream.name),
                            "Declare them with CREATE STREAM, or write a record first."});
  }
  const bool counts_rows = statement.time_column.empty();
  if (!counts_rows) window.time_column = time_column_of(made.table, statement.time_column);
  const auto amount = [&](const std::string& text) -> int64_t {
    return counts_rows ? std::stoll(text) : duration_of(editor, text).count();
  };
  window.size = amount(statement.size);
  window.slide = amount(statement.slide);
  if (window.slide <= 0 || window.slide > window.size) {
    reject(Condition::invalid_parameter_value,
           "a window's slide must be above zero, and no more than its size");
  }
  claim_name(editor, made.table);
  made.save();
  editor.touch(statement.stream.name);
}

}  // namespace weir::ddl
