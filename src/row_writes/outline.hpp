#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dialect/token_reader.hpp"
#include "row_writes/compile.hpp"

/// Reads from a write's tokens what DuckDB's parser refuses or forgets. The views refer to the text
/// that was read. Failures are raised.
namespace weir::row_writes {

enum class Verb { other, insert, update, erase, truncate };

/// One of the queries after WITH.
struct WithQuery {
  std::string name;
  std::vector<std::string> columns;
  /// From its name, or from the comma before that, to its closing bracket.
  std::string_view definition;
  std::string_view body;
  bool is_write = false;
};

struct Outline {
  /// `WITH` or `WITH RECURSIVE`, if it is there.
  std::string_view with;
  std::vector<WithQuery> queries;
  /// What follows those.
  std::string_view main;
  Verb verb = Verb::other;
};

/// A text that is malformed has the verb `other`, and is left to the parser.
[[nodiscard]] Outline outline_of(std::string_view text);

struct InsertClauses {
  enum class Overriding { nothing, system_value, user_value };

  Destination destination;
  std::string alias;
  /// The brackets after the name have a dot or a subscript in them.
  bool has_indirection = false;
  Overriding overriding = Overriding::nothing;

  /// The target of ON CONFLICT.
  std::string constraint;
  std::vector<std::string> index_parts;
  std::string index_predicate;

  /// The parser must not see these.
  std::vector<std::string_view> hidden;
};

[[nodiscard]] InsertClauses read_insert_clauses(std::string_view insert);

/// Raises 54000 if a statement has over `most` of `what`.
void check_count(size_t count, size_t most, std::string_view what);

/// Consumes a relation's name, and ONLY before it. Nothing if there is none.
[[nodiscard]] std::optional<Destination> read_destination(sql::TokenReader& tokens);

}  // namespace weir::row_writes
