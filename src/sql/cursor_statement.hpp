#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "dialect/query.hpp"

/// The grammar of the statements that name a cursor or a prepared statement.
namespace weir::sql {

struct Declare {
  std::string name;
  bool is_binary = false;
  /// WITH HOLD: it outlasts its transaction.
  bool is_held = false;
  Query query;
};

struct Fetch {
  enum class Direction { forward, absolute, relative, backward };

  std::string name;
  bool is_move = false;
  Direction direction = Direction::forward;
  size_t count = 1;
};

struct Prepare {
  std::string name;
  /// Selects a value of each declared type.
  std::optional<Query> types;
  std::string text;
};

struct Execute {
  std::string name;
  /// Selects the arguments.
  std::optional<Query> arguments;
};

/// Each `text` is one statement that starts with the keyword, or for `read_fetch` with MOVE.
[[nodiscard]] Outcome<Declare> read_declare(std::string_view text);
[[nodiscard]] Outcome<Fetch> read_fetch(std::string_view text);
[[nodiscard]] Outcome<Prepare> read_prepare(std::string_view text);
[[nodiscard]] Outcome<Execute> read_execute(std::string_view text);

}  // namespace weir::sql
