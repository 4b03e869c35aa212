#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "dialect/query.hpp"
#include "dialect/settings.hpp"
#include "dialect/values.hpp"
#include "sql/change.hpp"
#include "sql/command.hpp"
#include "sql/cursor_statement.hpp"
#include "sql/delete_statement.hpp"
#include "sql/engine.hpp"
#include "sql/view_grammar.hpp"
#include "sql/write_statement.hpp"

namespace weir::ddl {
class Statement;
}
namespace weir::tables {
struct Definitions;
}

namespace weir::sql {

struct InsertPlan;
class RowPlan;

/// Of a table, a routine, a trigger or the like.
using TableDefinition = std::shared_ptr<const ddl::Statement>;
/// The body of a change that has not been read as a write to a stream.
struct Unread {};

/// A statement that is ready to run any number of times.
struct PreparedStatement {
  /// Nothing, for a text without a statement.
  std::variant<std::monostate, Command, Query, Insert, Delete, Copy, Declare, Fetch, Prepare,
               Execute, TableDefinition, ViewRequest, Unread>
      body;
  /// Set if the body is an `Insert`, a `Delete` or `Unread`.
  std::optional<Change> change;
  /// For an EXPLAIN, whose body is a query: the statement that the row executor may run, and
  /// whether its plan there is wanted in any case.
  std::shared_ptr<PreparedStatement> explained;
  bool explains_rows = false;
  /// Its start, for `weir_queries`.
  std::string text;
  /// How many characters of the client's text come before this statement.
  size_t start = 0;
  std::vector<Type> parameter_types;
  /// Set if its parameters stand for values in the client's text, and not for the client's `$n`.
  std::vector<Argument> literals;
  /// The protocol's own names for the types that the client declared.
  std::vector<uint32_t> declared_oids;
  /// What the client has been told that the result holds. Every run must keep to it.
  std::optional<std::vector<Column>> columns;
  Holding memory;
  std::shared_ptr<InsertPlan> insert_plan;
  std::shared_ptr<RowPlan> row_plan;

  /// What `route` found last, and what that depended on.
  struct Routing {
    std::shared_ptr<const tables::Definitions> definitions;
    Settings settings;
    bool is_on_rows = false;
    bool is_utc = true;
  };
  Routing routing;

  void set_text(std::string_view written);
  /// Makes the body of a change that is `Unread` an `Insert` or a `Delete`.
  [[nodiscard]] Outcome<void> read_for_stream();
  /// The greatest `$n`.
  [[nodiscard]] size_t parameter_count() const;
  /// Makes the position of a failure in this statement count from the start of the client's text.
  [[nodiscard]] Failure locate(Failure failure) const;
  template <typename T>
  [[nodiscard]] Outcome<T> located(Outcome<T> outcome) const {
    if (!outcome) outcome.error() = locate(std::move(outcome.error()));
    return outcome;
  }
};

using StatementHandle = std::shared_ptr<PreparedStatement>;

/// Gives the lines of `plan` as EXPLAIN does.
[[nodiscard]] Outcome<Query> query_of_plan(std::string_view plan);

/// Parses all the statements of a client's text, so that none runs if any is malformed. But a
/// change is left unread if `is_for_rows` holds, or follows what may define its table.
[[nodiscard]] Outcome<std::vector<StatementHandle>> parse_statements(
    Engine& engine, std::string_view text,
    const std::function<bool(PreparedStatement&)>& is_for_rows);

}  // namespace weir::sql
