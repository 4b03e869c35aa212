#pragma once

#include <duckdb/common/types/value.hpp>
#include <functional>
#include <generator>

#include "sql_streams/services.hpp"

namespace duckdb {
class DatabaseInstance;
}

/// Tables about the server itself. They show the present, not a cut.
namespace weir::sql_streams {

class PushedFilters;

/// A row that is short of columns ends in NULLs.
using SystemRows = std::generator<std::vector<duckdb::Value>>;

struct SystemTable {
  const char* name;
  /// May leave out the rows and values that are not wanted.
  std::function<SystemRows(const PushedFilters&)> rows;
  duckdb::child_list_t<duckdb::LogicalType> columns;
};

/// Adds a table function of the table's name.
void install_system_table(duckdb::DatabaseInstance& instance, SystemTable table);

/// Adds `weir_streams`, `weir_partitions` and `weir_groups`. `services` must outlive the instance.
void install_system_tables(duckdb::DatabaseInstance& instance, const sql::Services& services);

/// Clients can put any bytes in a name. Those that are not UTF-8 are escaped.
[[nodiscard]] duckdb::Value any_bytes_as_text(const std::string& bytes);

}  // namespace weir::sql_streams
