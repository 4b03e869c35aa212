#pragma once

#include "lake/fields.hpp"
#include "schema/column.hpp"
#include "typing/layout.hpp"

namespace weir::lake {

/// One of the columns of `SELECT *`.
struct Column : schema::Column {
  /// As SQL knows it.
  std::string name;
  typing::Part part = typing::Part::value;
};

/// The columns that a reader has found a stream to have.
struct Columns {
  std::vector<Column> columns;
  typing::Layout layout;
  bool is_change_feed = false;
  /// These two matter if the values are inferred from.
  bool overflowed = false;
  std::span<const schema::Schema::Spelling> spellings;
};

/// The schema that follows `earlier` once the stream has these columns, or `earlier` itself if
/// nothing has changed. An empty `earlier` only gives its version and next id.
[[nodiscard]] Schema evolve(const Schema& earlier, const catalog::Stream& stream,
                            const Columns& columns, const Limits& limits);

}  // namespace weir::lake
