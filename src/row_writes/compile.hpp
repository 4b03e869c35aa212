#pragma once

#include "row_plans/machine.hpp"

/// INSERT, UPDATE and DELETE on the row executor, with constraints and triggers.
namespace weir::row_writes {

/// A query, an INSERT into a table or a stream, or an UPDATE, DELETE or TRUNCATE of tables. See
/// `row_plans/compile.hpp`. Any other statement raises 0A000.
[[nodiscard]] row_plans::StatementPointer compile(row_plans::Machine& machine,
                                                  const std::string& text, row_plans::Scope& scope);

/// The name of what a write changes, without quotes. The schema may be empty.
struct Destination {
  std::string schema;
  std::string name;
};
/// Nothing unless `text` is an INSERT, an UPDATE or a DELETE, perhaps after WITH. It only reads
/// tokens.
[[nodiscard]] std::optional<Destination> destination_of(std::string_view text);

/// For a client's write: fills in the open type of each `$n` that goes straight to a column, or to
/// a cast. It gives a query, never run, with the others in places of the same types, from which
/// theirs can be inferred. That is empty if none is left open.
[[nodiscard]] std::string query_of_parameters(row_plans::Machine& machine, const std::string& text,
                                              std::span<std::optional<sql::Type>> types);

}  // namespace weir::row_writes
