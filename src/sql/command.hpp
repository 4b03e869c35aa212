#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sql/stream_statement.hpp"

namespace weir::sql {

struct Assignment {
  std::string setting;
  /// Absent for the value that the session began with.
  std::optional<std::string> value;
  /// Whether it lasts only until the transaction ends.
  bool is_local = false;
};

/// A statement about the session or a stream, which DuckDB never sees.
struct Command {
  enum class Kind {
    begin,
    commit,
    rollback,
    savepoint,
    release,
    rollback_to,
    set,
    reset_all,
    deallocate,
    deallocate_all,
    close,
    close_all,
    discard_all,
    /// Drops something that a session here cannot have, such as temporary tables.
    discard_sequences,
    discard_nothing,
    stream_statement,
  };

  Kind kind;
  /// What the client is told on completion.
  std::string_view tag;
  /// Of a savepoint, a cursor or a prepared statement.
  std::string name;
  std::vector<Assignment> assignments;
  /// AND CHAIN: begin another transaction at once.
  bool chains = false;
  StreamStatement on_streams;
};

/// Reads one statement. The outcome is a command, or else the text of a query for DuckDB, which for
/// SHOW is a query of the setting. What Weir does not support is refused here.
[[nodiscard]] Outcome<std::variant<Command, std::string>> read_statement(std::string_view text);

/// Reads the name of one of a session's own objects, which PostgreSQL folds and shortens.
[[nodiscard]] Outcome<std::string> read_identifier(TokenReader& tokens);

}  // namespace weir::sql
