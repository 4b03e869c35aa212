#pragma once

#include "schema/column.hpp"
#include "sql_streams/summaries.hpp"
#include "typing/layout.hpp"

namespace weir::sql_streams {

/// One of the columns that `SELECT *` gives, system columns aside. The `key` of the one column of a
/// key that is not a record is `key`.
struct StreamColumn : schema::Column {
  /// As SQL knows it.
  std::string name;
  /// The SQL text of its DEFAULT.
  std::optional<std::string> default_expression;
  typing::Part part = typing::Part::value;
  /// Its place in that part's schema, or in a change's row.
  size_t index = 0;
};

/// The places of a change event's fields among the columns of its schema.
struct EnvelopeFields {
  size_t op = 0;
  size_t after = 0;
  std::optional<size_t> before;
};

/// The columns that a stream has in one statement, and where they come from.
struct TableShape {
  typing::Layout layout;
  /// Its schema is null if the values have a definition.
  Inferred inferred;
  /// The value's, then those that only the key has.
  std::vector<StreamColumn> columns;
  /// Of the columns and their fields.
  std::vector<schema::Schema::Spelling> spellings;

  /// The values are change events, and the columns are those of their rows.
  bool is_change_feed = false;
  /// Set if a change feed's values have a definition.
  std::optional<EnvelopeFields> envelope;
  /// The SQL name of the column by which resent events are told.
  std::optional<std::string> dedupe_column;
  /// Why the stream's configs do not fit its columns, if they do not. Its history can be read.
  std::optional<std::string> defect;

  [[nodiscard]] bool is_inferred() const { return layout.value.definition == nullptr; }
};

/// For a layout that has a definition for the values.
[[nodiscard]] TableShape shape_of_schema(const typing::Layout& layout,
                                         const streams::Stream& stream);

/// Blocks. Without a definition for the values, it reads whatever has not been summarised yet.
[[nodiscard]] Result<TableShape> shape_of(const Source& source, const registry::Service& registry,
                                          Summaries& summaries);

}  // namespace weir::sql_streams
