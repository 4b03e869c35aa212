#include "row_writes/violations.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "dialect/duckdb_errors.hpp"
#include "streams/published.hpp"

namespace weir::row_writes {
namespace {

using sql::Condition;

constexpr size_t max_shown_row_characters = 64;
constexpr size_t max_shown_key_characters = 1000;

std::string shown_value(row_plans::Machine& machine, const rows::Datum& value,
                        const rows::Type& type, size_t most) {
  if (value.is_null()) return "null";
  std::string text = rows::to_text(machine.context(), value, type);
  return sql::count_characters(text) <= most ? text : fmt::format("{:.{}}...", text, most);
}

std::string failing_row(row_plans::Machine& machine, const tables::Table& table,
                        rows::RowView row) {
  std::vector<std::string> values;
  values.reserve(table.visible_count());
  for (size_t column = 0; column < table.visible_count(); ++column) {
    values.push_back(
        shown_value(machine, row[column], table.columns[column].type, max_shown_row_characters));
  }
  return fmt::format("Failing row contains ({}).", fmt::join(values, ", "));
}

std::string shown_key(row_plans::Machine& machine, const tables::Table& table,
                      std::span<const size_t> columns, rows::RowView row) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (const size_t column : columns) {
    names.push_back(table.columns[column].name);
    values.push_back(
        shown_value(machine, row[column], table.columns[column].type, max_shown_key_characters));
  }
  return fmt::format("Key ({})=({})", fmt::join(names, ", "), fmt::join(values, ", "));
}

[[noreturn]] void raise_in(const tables::Table& table, sql::Failure failure) {
  failure.schema = table.schema;
  failure.table = table.name;
  sql::raise(failure);
}

}  // namespace

void raise_null(row_plans::Machine& machine, const tables::Table& table, size_t column,
                rows::RowView row, Occasion occasion) {
  const std::string& name = table.columns[column].name;
  const std::string place = fmt::format(R"(column "{}" of relation "{}")", name, table.name);
  const bool is_write = occasion == Occasion::write;
  raise_in(table, {.condition = Condition::not_null_violation,
                   .message = is_write ? "null value in " + place + " violates not-null constraint"
                                       : place + " contains null values",
                   .column = name,
                   .detail = is_write ? failing_row(machine, table, row) : ""});
}

void raise_check(row_plans::Machine& machine, const tables::Table& table, const std::string& name,
                 rows::RowView row, Occasion occasion) {
  sql::Failure failure{.condition = Condition::check_violation, .constraint = name};
  if (occasion == Occasion::write) {
    failure.message = fmt::format(R"(new row for relation "{}" violates check constraint "{}")",
                                  table.name, name);
    failure.detail = failing_row(machine, table, row);
  } else {
    failure.message = fmt::format(
        R"(check constraint "{}" of relation "{}" is violated by some row)", name, table.name);
  }
  raise_in(table, std::move(failure));
}

void raise_duplicate(row_plans::Machine& machine, const tables::Table& table,
                     const tables::Index& index, rows::RowView values,
                     std::span<const rows::Type> types, Occasion occasion) {
  std::vector<std::string> names;
  std::vector<std::string> texts;
  for (size_t place = 0; place < index.parts.size(); ++place) {
    const tables::Index::Part& part = index.parts[place];
    names.push_back(part.column ? table.columns[*part.column].name : part.expression);
    texts.push_back(shown_value(machine, values[place], types[place], max_shown_key_characters));
  }
  const bool is_write = occasion == Occasion::write;
  raise_in(
      table,
      {.condition = Condition::unique_violation,
       .message = fmt::format(R"({} "{}")",
                              is_write ? "duplicate key value violates unique constraint"
                                       : "could not create unique index",
                              index.name),
       .detail = fmt::format("Key ({})=({}) {}.", fmt::join(names, ", "), fmt::join(texts, ", "),
                             is_write ? "already exists" : "is duplicated"),
       .constraint = index.name});
}

void raise_no_parent(row_plans::Machine& machine, const tables::Table& child,
                     const tables::ForeignKey& key, const tables::Table& parent,
                     rows::RowView child_row) {
  raise_in(child,
           {.condition = Condition::foreign_key_violation,
            .message = fmt::format(
                R"(insert or update on table "{}" violates foreign key constraint "{}")",
                child.name, key.name),
            .detail = fmt::format(R"({} is not present in table "{}".)",
                                  shown_key(machine, child, key.columns, child_row), parent.name),
            .constraint = key.name});
}

void raise_still_referenced(row_plans::Machine& machine, const tables::Table& child,
                            const tables::ForeignKey& key, const tables::Table& parent,
                            rows::RowView parent_row, tables::ForeignKey::Action action) {
  const bool restricts = action == tables::ForeignKey::Action::restrict;
  raise_in(
      child,
      {.condition = restricts ? Condition::restrict_violation : Condition::foreign_key_violation,
       .message = fmt::format(
           R"(update or delete on table "{}" violates {}foreign key constraint "{}" on table "{}")",
           parent.name, restricts ? "RESTRICT setting of " : "", key.name, child.name),
       .detail = fmt::format(R"({} is {}referenced from table "{}".)",
                             shown_key(machine, parent, key.parent_columns, parent_row),
                             restricts ? "" : "still ", child.name),
       .constraint = key.name});
}

void raise_already_modified(std::string_view action) {
  sql::raise(sql::Failure{
      Condition::triggered_data_change_violation,
      fmt::format(
          "tuple to be {} was already modified by an operation triggered by the current command",
          action),
      "Change other rows from an AFTER trigger, and not from a BEFORE trigger."});
}

void raise_generated(const tables::Column& column, tables::Operation operation) {
  const bool is_insert = operation == tables::Operation::insert;
  const bool is_identity = column.generation != tables::Column::Generation::stored;
  sql::raise(sql::Failure{
      .condition = Condition::generated_always,
      .message =
          is_insert
              ? fmt::format(R"(cannot insert a non-DEFAULT value into column "{}")", column.name)
              : fmt::format(R"(column "{}" can only be updated to DEFAULT)", column.name),
      .hint = is_insert && is_identity ? "Use OVERRIDING SYSTEM VALUE to override." : "",
      .detail = fmt::format(
          R"(Column "{}" is {}.)", column.name,
          is_identity ? "an identity column defined as GENERATED ALWAYS" : "a generated column")});
}

void check_is_writable(row_plans::Machine& machine, const row_plans::Relation& relation) {
  const bool is_derived =
      relation.stream && machine.transaction().definitions()->view_into(relation.stream->id);
  if (is_derived || (relation.table && relation.table->is_view)) {
    sql::raise(sql::Failure{
        Condition::wrong_object_type,
        fmt::format(R"(cannot change {} "{}")", is_derived ? "derived stream" : "materialized view",
                    relation.name),
        "Write to what its query reads."});
  }
  if (relation.table && relation.table->window) {
    sql::raise(sql::Failure{Condition::wrong_object_type,
                            fmt::format(R"(cannot change window "{}")", relation.name),
                            "Write to the stream that it is on."});
  }
  if (!relation.stream) return;
  const Status allowed = streams::check_not_published(*relation.stream, "write to");
  if (!allowed) sql::raise(sql::Failure{Condition::wrong_object_type, allowed.error().message});
}

}  // namespace weir::row_writes
