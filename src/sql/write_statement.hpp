#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dialect/query.hpp"
#include "dialect/values.hpp"
#include "sql/copy_options.hpp"
#include "sql/stream_statement.hpp"
#include "sql/view_grammar.hpp"

/// The grammar of INSERT and COPY. The queries inside them are DuckDB's to parse.
namespace weir::sql {

/// A stream, and the columns that a statement lists after its name.
struct Destination {
  StreamName stream;
  std::vector<StreamName::Part> columns;
};

/// One item of a row of VALUES. The common kinds are told apart so that they need no planning.
struct Cell {
  enum class Kind : uint8_t {
    null,
    use_default,
    string,
    number,
    boolean,
    parameter,
    expression,
    subquery,
  };

  Kind kind = Kind::null;
  /// The type after `::` of a string or a parameter.
  std::optional<Type> cast;
  /// From 0, among the parameters, `Insert::expressions` or the columns of `Insert::subqueries`.
  uint32_t index = 0;
  std::string text;
};

struct Insert {
  Destination destination;
  /// The rows of VALUES, one after another. DEFAULT VALUES is one row of no cells.
  std::vector<Cell> cells;
  size_t row_count = 0;
  /// Each selects one expression of the cells.
  std::vector<Query> expressions;
  /// Selects all the cells that have a subquery, so that they read at one cut.
  std::optional<Query> subqueries;
  /// In place of VALUES.
  std::optional<Query> query;
  /// Selects the RETURNING list from a stand-in for the written rows.
  std::optional<Query> returning;
  bool returning_has_subquery = false;
  size_t parameter_count = 0;
};

struct Copy {
  Destination destination;
  /// Set for COPY TO, which has no use for `destination`.
  std::optional<Query> query;
  /// In place of that.
  std::optional<ViewRequest> request;
  CopyOptions options;
};

/// Whether `text`, which is one statement, is an INSERT.
[[nodiscard]] bool is_insert(std::string_view text);
[[nodiscard]] Outcome<Insert> read_insert(std::string_view text);
/// `text` starts with COPY.
[[nodiscard]] Outcome<Copy> read_copy(std::string_view text);

/// The schema and the table that a name in Kafka usually has in SQL.
[[nodiscard]] StreamName without_topic(const StreamName& name);

/// Reads the list of columns, if there is one, after a stream's name.
[[nodiscard]] Outcome<std::vector<StreamName::Part>> read_column_list(TokenReader& tokens);

}  // namespace weir::sql
