#pragma once

#include "row_writes/write_tree.hpp"

/// The kinds of write. A text has been respelt for the parser.
namespace weir::row_writes {

[[nodiscard]] row_plans::StatementPointer compile_insert(row_plans::Machine& machine,
                                                         const row_plans::Relation& relation,
                                                         WriteTree& tree, std::string_view text,
                                                         row_plans::Scope& scope);
/// An UPDATE or a DELETE.
[[nodiscard]] row_plans::StatementPointer compile_modification(row_plans::Machine& machine,
                                                               const row_plans::Relation& relation,
                                                               WriteTree& tree,
                                                               std::string_view text,
                                                               row_plans::Scope& scope);
[[nodiscard]] row_plans::StatementPointer compile_truncate(row_plans::Machine& machine,
                                                           std::string_view text,
                                                           row_plans::Scope& scope);

/// A statement with writes within its WITH.
[[nodiscard]] row_plans::StatementPointer compile_chain(row_plans::Machine& machine,
                                                        std::string_view text,
                                                        const Outline& outline,
                                                        row_plans::Scope& scope);
/// One of those writes as a statement of its own, or past the last query, the main statement. It
/// has the other queries that come before it, and all keeps its position.
[[nodiscard]] std::string part_of_chain(std::string_view text, const Outline& outline,
                                        size_t place);

/// The lines of a write's plan.
[[nodiscard]] std::string plan_of(std::string_view action, const row_plans::Relation& relation,
                                  const row_plans::Statement* query);

}  // namespace weir::row_writes
