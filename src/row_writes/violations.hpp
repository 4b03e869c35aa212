#pragma once

#include "row_plans/relation.hpp"

/// The errors of constraints, as PostgreSQL words them. Rows have every column of their table.
namespace weir::row_writes {

/// Whether a row is being written, or was there before the constraint.
enum class Occasion { write, definition };

[[noreturn]] void raise_null(row_plans::Machine& machine, const tables::Table& table, size_t column,
                             rows::RowView row, Occasion occasion);
[[noreturn]] void raise_check(row_plans::Machine& machine, const tables::Table& table,
                              const std::string& name, rows::RowView row, Occasion occasion);
/// There is a value and a type for each part of the index.
[[noreturn]] void raise_duplicate(row_plans::Machine& machine, const tables::Table& table,
                                  const tables::Index& index, rows::RowView values,
                                  std::span<const rows::Type> types, Occasion occasion);

[[noreturn]] void raise_no_parent(row_plans::Machine& machine, const tables::Table& child,
                                  const tables::ForeignKey& key, const tables::Table& parent,
                                  rows::RowView child_row);
[[noreturn]] void raise_still_referenced(row_plans::Machine& machine, const tables::Table& child,
                                         const tables::ForeignKey& key, const tables::Table& parent,
                                         rows::RowView parent_row,
                                         tables::ForeignKey::Action action);

/// `action` is `updated` or `deleted`.
[[noreturn]] void raise_already_modified(std::string_view action);
/// For a value given to an identity or a generated column.
[[noreturn]] void raise_generated(const tables::Column& column, tables::Operation operation);

/// Raises 42809 for a window, a view, a derived stream, and the stream of a published table.
void check_is_writable(row_plans::Machine& machine, const row_plans::Relation& relation);

}  // namespace weir::row_writes
