#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "sql/command.hpp"
#include "sql/engine.hpp"
#include "sql/query.hpp"
#include "sql/values.hpp"

namespace weir::sql {

/// A statement that is ready to run any number of times.
struct PreparedStatement {
  /// Nothing, for a text without a statement.
  std::variant<std::monostate, Command, Query> body;
  /// How many characters of the client's text come before this statement.
  size_t start = 0;
  std::vector<Type> parameter_types;
  /// The protocol's own names for the types that the client declared.
  std::vector<uint32_t> declared_oids;
  /// What the client has been told that the result holds. Every run must keep to it.
  std::optional<std::vector<Column>> columns;
  Holding memory;

  /// Makes the position of a failure in this statement count from the start of the client's text.
  [[nodiscard]] Failure locate(Failure failure) const;
};

using StatementHandle = std::shared_ptr<PreparedStatement>;

/// Parses all the statements of a client's text, so that none runs if any is malformed.
[[nodiscard]] Outcome<std::vector<StatementHandle>> parse_statements(Engine& engine,
                                                                     std::string_view text);

}  // namespace weir::sql
