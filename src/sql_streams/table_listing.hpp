#pragma once

#include "sql_streams/system_tables.hpp"

namespace weir::sql_streams {

/// `weir_tables`. `services` must outlive it.
[[nodiscard]] SystemTable table_listing(const sql::Services& services);

}  // namespace weir::sql_streams
