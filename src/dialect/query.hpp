#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "dialect/failure.hpp"

namespace duckdb {
class SQLStatement;
}

namespace weir::sql {

/// A query or its EXPLAIN: parsed, and not yet bound to any stream.
struct Query {
  /// Takes locking clauses too, and drops them. `adapt` gives a copy of the tree its meaning.
  [[nodiscard]] static Outcome<Query> parse(std::string text);

  /// What the positions in `tree` refer to.
  std::string text;
  std::shared_ptr<const duckdb::SQLStatement> tree;
  /// The greatest `$n`.
  size_t parameter_count = 0;
};

/// What `Query::parse` does to a text before DuckDB's parser sees it. Characters keep their
/// positions, but for those after a name that has to be put in quotes.
void respell_for_parser(std::string& text);

[[nodiscard]] Outcome<void> check_utf8(std::string_view text);

}  // namespace weir::sql
