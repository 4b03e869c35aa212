#pragma once

#include "sql/copy_in.hpp"

/// COPY FROM on the row executor, which checks constraints and fires triggers as INSERT does.
namespace weir::sql {

/// Whether it is into a table, or gives just the columns of a stream that has triggers or windows.
[[nodiscard]] bool copies_rows(Workspace& workspace, const Copy& copy);
[[nodiscard]] Outcome<size_t> copy_rows_in(Workspace& workspace, const Copy& copy,
                                           CopySource& source);

}  // namespace weir::sql
