#pragma once

#include <optional>
#include <span>
#include <vector>

#include "sql/cursor.hpp"
#include "sql/prepared_statement.hpp"

/// Runs INSERT. Each `statement` is one.
namespace weir::sql {

class Workspace;

/// Fills in the types that the client left open, from the columns that the parameters go to.
[[nodiscard]] Outcome<std::vector<Type>> infer_insert_parameters(
    Workspace& workspace, PreparedStatement& statement, std::vector<std::optional<Type>> types);

/// Checks the statement against its stream. Gives the columns of RETURNING, or none.
[[nodiscard]] Outcome<std::vector<Column>> describe_insert(Workspace& workspace,
                                                           PreparedStatement& statement);

/// Adds the rows to the transaction's writes. After a failure, some may be among them.
[[nodiscard]] Outcome<Completion> run_insert(Workspace& workspace, const StatementHandle& statement,
                                             std::span<const Argument> arguments);

}  // namespace weir::sql
