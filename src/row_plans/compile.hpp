#pragma once

#include "dialect/values.hpp"
#include "row_plans/machine.hpp"

namespace duckdb {
class ClientContext;
class SelectStatement;
}  // namespace duckdb

/// The machine's transaction must be open. The scope need not outlive a call. A failure's position
/// counts from the start of `text`.
namespace weir::row_plans {

/// A query that cannot be lowered, or that reads a stream, runs in DuckDB each time, with the same
/// result. Its footprint is whole either way.
[[nodiscard]] StatementPointer compile_query(Machine& machine, const std::string& text,
                                             Scope& scope);
/// `tree` is as DuckDB's parser gave it, or is made of such parts of `text`.
[[nodiscard]] StatementPointer compile_query(Machine& machine,
                                             duckdb::unique_ptr<duckdb::SelectStatement> tree,
                                             std::string_view text, Scope& scope);

/// `text` is whatever may follow SELECT and gives one column. No row is NULL, and several raise
/// 21000. One that reads no table costs no more than its operators.
[[nodiscard]] Formula compile_formula(Machine& machine, const std::string& text, Scope& scope);
/// The same, assigned to `type`.
[[nodiscard]] Formula compile_formula(Machine& machine, const std::string& text, Scope& scope,
                                      const rows::Type& type, rows::Assignment kind);

/// Runs `work` where it can look names up in DuckDB's catalog, as a statement in this scope would.
void with_catalog(Machine& machine, const Scope& scope,
                  const std::function<void(duckdb::ClientContext&)>& work);

}  // namespace weir::row_plans
