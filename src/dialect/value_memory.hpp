#pragma once

#include <cstddef>

namespace weir::sql {

/// DuckDB builds many strings and lists with an allocator of the whole process, which no memory
/// limit covers. This makes a query fail rather than take what is held there past `max_bytes`.
/// Make the first call before any other use of DuckDB.
void limit_value_memory(size_t max_bytes);

}  // namespace weir::sql
