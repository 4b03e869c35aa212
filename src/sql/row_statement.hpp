#pragma once

#include "sql/cursor.hpp"
#include "sql/prepared_statement.hpp"

/// A client's statements on the row executor: those that change tables or call routines, and the
/// queries that an index answers.
namespace weir::sql {

class Workspace;

/// Whether `name` stands for a table, or with `or_watched` for a stream that has triggers or
/// windows.
[[nodiscard]] bool is_table(Workspace& workspace, const TableName& name, bool or_watched);

/// Whether the statement may be one of those, as things are now.
[[nodiscard]] bool is_for_rows(Workspace& workspace, PreparedStatement& statement);
/// The same. If it is a write to a plain stream instead, its body is then an `Insert` or a
/// `Delete`.
[[nodiscard]] Outcome<bool> route(Workspace& workspace, PreparedStatement& statement);

/// These are for a change that has been routed here.
[[nodiscard]] Outcome<std::vector<Type>> infer_change_parameters(
    Workspace& workspace, const PreparedStatement& statement,
    std::vector<std::optional<Type>> declared);
[[nodiscard]] Outcome<std::vector<Column>> describe_change(Workspace& workspace,
                                                           PreparedStatement& statement);

/// Whether `start_on_rows` would give a cursor. No `arguments` stand for any.
[[nodiscard]] bool runs_on_rows(Workspace& workspace, PreparedStatement& statement,
                                std::span<const Argument> arguments);

/// The statement runs at the first fetch. Null, with `arguments` left, for a query that DuckDB is
/// to run after all.
[[nodiscard]] Outcome<std::unique_ptr<Cursor>> start_on_rows(Workspace& workspace,
                                                             const StatementHandle& statement,
                                                             std::vector<Argument>& arguments);

/// For an EXPLAIN. Null if DuckDB would run the statement.
[[nodiscard]] Outcome<std::unique_ptr<Cursor>> explain_on_rows(Workspace& workspace,
                                                               const PreparedStatement& statement);

}  // namespace weir::sql
