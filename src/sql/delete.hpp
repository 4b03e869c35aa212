#pragma once

#include <span>

#include "sql/cursor.hpp"
#include "sql/prepared_statement.hpp"
#include "sql/workspace.hpp"

/// Runs statements whose body is a `Delete`. The calls block.
namespace weir::sql {

[[nodiscard]] Outcome<std::vector<Type>> infer_delete_parameters(
    Workspace& workspace, const PreparedStatement& statement,
    std::vector<std::optional<Type>> declared);

/// Erases the records at once, and returns when tier 2 knows of that. No rollback undoes it.
[[nodiscard]] Outcome<Completion> run_delete(Workspace& workspace,
                                             const PreparedStatement& statement,
                                             std::span<const Argument> arguments);

}  // namespace weir::sql
