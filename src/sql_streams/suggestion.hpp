#pragma once

#include "sql_streams/table_names.hpp"

namespace weir::sql_streams {

struct Suggestion {
  /// With its schema if that is another.
  std::string name;
  /// From 0, if there is none, to 1.
  double score = 0;
};

/// The table that a mistyped name most likely means. Where there are many, it looks at the first of
/// them and at the names that are one slip of the finger away.
[[nodiscard]] Suggestion suggest_table(const TableNames& names, const std::string& schema,
                                       const std::string& mistyped);

}  // namespace weir::sql_streams
