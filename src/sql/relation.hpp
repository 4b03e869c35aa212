#pragma once

#include <duckdb/common/types/column/column_data_collection.hpp>

namespace weir::sql {

/// Rows that a query reads in place of a table. They count as queries' memory, and can spill.
struct Relation {
  duckdb::vector<std::string> names;
  duckdb::unique_ptr<duckdb::ColumnDataCollection> rows;
};

}  // namespace weir::sql
