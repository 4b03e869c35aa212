#pragma once

#include <string>

namespace weir::sql {

/// Puts a space for each character of `FOR UPDATE` and its like, which DuckDB refuses. They need
/// have no effect, as transactions are serializable.
void blank_locking_clauses(std::string& text);

}  // namespace weir::sql
