#pragma once

#include "lake/columns.hpp"
#include "sql_streams/table_shape.hpp"

namespace weir::sql_streams {

/// The result must not outlive the shape.
[[nodiscard]] inline lake::Columns lake_columns(const TableShape& shape) {
  lake::Columns result{.layout = shape.layout,
                       .is_change_feed = shape.is_change_feed,
                       .overflowed = shape.inferred.overflowed,
                       .spellings = shape.spellings};
  for (const StreamColumn& column : shape.columns) {
    result.columns.push_back({column, column.name, column.part});
  }
  return result;
}

}  // namespace weir::sql_streams
