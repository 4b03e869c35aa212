#pragma once

#include "base/limits.hpp"
#include "schema/shape.hpp"

namespace weir::schema {

/// All that inference knows about some records. Summaries merge in any order.
struct Summary {
  /// Its fields are the columns. It never becomes a map.
  Shape root;
  /// There were more keys than `Limits::max_inferred_columns`. Those that appeared first are kept.
  bool overflowed = false;
  /// Some record has a key longer than `max_key_bytes` at its top level.
  bool has_long_keys = false;
  /// Some record has a column's key twice.
  bool repeats_keys = false;

  /// Returns false if the result has a column that one side had no room for. That side's records
  /// must then be summarised again, starting from `outline()`.
  [[nodiscard]] bool merge(const Summary& other, const Limits& limits);

  /// What the summary of more records starts from, so that it has room for these columns.
  [[nodiscard]] Summary outline() const;

  /// Roughly the memory in use.
  [[nodiscard]] size_t size_bytes() const;
};

/// The most shapes in a summary, nested ones included. A query pays for a vector for each.
inline size_t max_weight(const Limits& limits) { return 5 * limits.max_inferred_columns + 1; }

}  // namespace weir::schema
