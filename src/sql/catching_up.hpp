#pragma once

#include <string_view>

#include "dialect/failure.hpp"

/// A read sees what the triggers of every acknowledged event did, so it first waits for them.
namespace weir::sql {

class Workspace;

enum class Purpose { read_by_key, read, write };

/// Waits for the workflows and the views that may change what the statement, or the rest of its
/// transaction, reads. It costs next to nothing while none is behind.
[[nodiscard]] Outcome<void> catch_up(Workspace& workspace, std::string_view text, Purpose purpose);

/// Gives events that have been acknowledged a moment to run under the present definitions. It does
/// not fail, since a definition is how a trigger that is stuck gets mended.
void catch_up_briefly(Workspace& workspace);

}  // namespace weir::sql
