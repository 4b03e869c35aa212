#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sql/failure.hpp"

/// The grammar of Weir's own statements.
namespace weir::sql {

class TokenReader;

struct StreamName {
  struct Part {
    /// As written, without quotes.
    std::string text;
    bool is_quoted = false;
  };

  std::optional<Part> schema;
  Part table;
  /// It was written as a string, which is the stream's name in Kafka.
  bool is_topic = false;
};

struct Vacuum {
  static constexpr std::string_view tag = "VACUUM";
  /// Empty for all.
  std::vector<StreamName> names;
};

struct DropStream {
  static constexpr std::string_view tag = "DROP STREAM";
  std::vector<StreamName> names;
  bool if_exists = false;
  bool purges = false;
};

/// Unlike DROP with PURGE, it can never take a live stream.
struct PurgeStream {
  static constexpr std::string_view tag = "PURGE STREAM";
  StreamName name;
};

struct UndropStream {
  static constexpr std::string_view tag = "UNDROP STREAM";
  StreamName name;
};

using StreamStatement = std::variant<Vacuum, DropStream, PurgeStream, UndropStream>;

[[nodiscard]] std::string_view tag_of(const StreamStatement& statement);

/// Consumes nothing unless the tokens begin such a statement. The caller checks what is left.
[[nodiscard]] Outcome<std::optional<StreamStatement>> read_stream_statement(TokenReader& tokens);

}  // namespace weir::sql
