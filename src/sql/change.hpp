#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weir::sql {

/// Without quotes. The schema may be empty.
struct TableName {
  std::string schema;
  std::string name;
};

/// A statement that writes rows or runs a routine. What it means depends on what its names stand
/// for, so it is kept as text.
struct Change {
  enum class Kind { write, routine, retry, discard };

  /// Nothing if `text`, which is one statement, is of another kind.
  [[nodiscard]] static std::optional<Change> read(std::string_view text);

  Kind kind = Kind::write;
  std::string text;
  /// It is an INSERT or a DELETE, which a stream takes too.
  bool may_be_for_stream = false;
  std::optional<TableName> destination;
  /// The greatest `$n`.
  size_t parameter_count = 0;
};

}  // namespace weir::sql
