#pragma once

#include <cstddef>

namespace weir::sql {

/// DuckDB builds many strings and lists with an allocator of the whole process, which no memory
/// limit covers. This makes a query fail rather than take what is held there past `max_bytes`.
/// Make the first call before any other use of DuckDB.
void limit_value_memory(size_t max_bytes);

/// Counts a value that is held elsewhere against the same limit, if it is large. It takes the
/// place of one of `former_bytes`. Raises 53200, and then changes nothing.
void hold_value_memory(size_t bytes, size_t former_bytes = 0);
void release_value_memory(size_t bytes);
/// Raises 53200 if a value of this size would not fit now.
inline void check_value_memory(size_t bytes) {
  hold_value_memory(bytes);
  release_value_memory(bytes);
}

}  // namespace weir::sql
