#pragma once

#include <string>
#include <vector>

#include "dialect/query.hpp"
#include "sql/stream_statement.hpp"

namespace weir::sql {

struct Delete {
  StreamName stream;
  /// The name by which the condition knows the stream.
  std::string alias;
  bool has_own_alias = false;
  /// Selects from the stream and the tables after USING, with the statement's WITH and WHERE.
  Query source;
};

/// Whether `text`, which is one statement, is a DELETE.
[[nodiscard]] bool is_delete(std::string_view text);
[[nodiscard]] Outcome<Delete> read_delete(std::string_view text);

/// What the query that finds a DELETE's records must know of the stream.
struct ErasedStream {
  /// Empty for the search path.
  std::string schema;
  std::string table;
  /// Every spelling of its columns, system columns aside.
  std::vector<std::string> columns;
  bool has_versions = false;
  bool is_change_feed = false;
};

/// The query that gives the partition and the offset of each stored record that matches, perhaps
/// several times, and whether it does so as a row.
[[nodiscard]] Outcome<Query> query_of_matches(const Delete& statement, const ErasedStream& stream);

}  // namespace weir::sql
