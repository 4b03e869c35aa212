#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "dialect/failure.hpp"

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
  bool is_full = false;
};

/// No plan depends on statistics, so it only checks the names.
struct Analyze {
  static constexpr std::string_view tag = "ANALYZE";
  std::vector<StreamName> names;
};

struct Checkpoint {
  static constexpr std::string_view tag = "CHECKPOINT";
};

struct DropStream {
  static constexpr std::string_view tag = "DROP STREAM";
  std::vector<StreamName> names;
  bool if_exists = false;
  bool purges = false;
  bool cascades = false;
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

/// Types and expressions are kept as written, for DuckDB to read. Their brackets balance.
struct ColumnDefinition {
  std::string name;
  std::string type;
  bool is_required = false;
  /// Empty if there is none.
  std::string default_expression;
};

struct StreamOption {
  /// In lower case.
  std::string name;
  /// Empty in RESET.
  std::optional<std::string> value;
};

struct ViewQuery {
  std::string text;
  bool emits_on_close = false;
};

struct CreateStream {
  static constexpr std::string_view tag = "CREATE STREAM";
  StreamName name;
  bool if_not_exists = false;
  /// Empty if they are left to the registry or to inference.
  std::vector<ColumnDefinition> columns;
  std::vector<StreamOption> options;
  /// Its text is empty unless the stream is derived.
  ViewQuery query;
};

struct ColumnChange {
  enum class Kind { add, drop, rename, retype, set_default, drop_not_null };

  Kind kind = Kind::add;
  /// Its name, and what the change gives it.
  ColumnDefinition column;
  std::string new_name;
  /// IF EXISTS or IF NOT EXISTS.
  bool is_optional = false;
};

struct AlterStream {
  static constexpr std::string_view tag = "ALTER STREAM";
  StreamName name;
  bool if_exists = false;
  std::vector<ColumnChange> changes;
  std::vector<StreamOption> options;
};

struct CreateSchema {
  static constexpr std::string_view tag = "CREATE SCHEMA";
  StreamName::Part name;
  bool if_not_exists = false;
};

struct DropSchema {
  static constexpr std::string_view tag = "DROP SCHEMA";
  StreamName::Part name;
  bool if_exists = false;
  bool cascades = false;
};

struct CreateView {
  static constexpr std::string_view tag = "CREATE VIEW";
  StreamName name;
  bool replaces = false;
  bool if_not_exists = false;
  std::vector<std::string> column_names;
  std::string query;
};

struct CreateMaterializedView {
  static constexpr std::string_view tag = "CREATE MATERIALIZED VIEW";
  StreamName name;
  bool replaces = false;
  bool if_not_exists = false;
  std::vector<std::string> column_names;
  std::vector<StreamOption> options;
  ViewQuery query;
};

struct RefreshView {
  static constexpr std::string_view tag = "REFRESH MATERIALIZED VIEW";
  StreamName name;
  bool forces = false;
};

struct DropView {
  static constexpr std::string_view tag = "DROP VIEW";
  std::vector<StreamName> names;
  bool if_exists = false;
};

using StreamStatement =
    std::variant<Vacuum, Analyze, Checkpoint, DropStream, PurgeStream, UndropStream, CreateStream,
                 AlterStream, CreateSchema, DropSchema, CreateView, DropView,
                 CreateMaterializedView, RefreshView>;

[[nodiscard]] std::string_view tag_of(const StreamStatement& statement);
/// Whether it may run inside a transaction block: a rollback can undo it, or has no need to.
[[nodiscard]] bool runs_in_block(const StreamStatement& statement);

/// Consumes nothing unless the tokens begin such a statement. The caller checks what is left.
[[nodiscard]] Outcome<std::optional<StreamStatement>> read_stream_statement(TokenReader& tokens);

}  // namespace weir::sql
