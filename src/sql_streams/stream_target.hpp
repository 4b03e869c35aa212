#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dialect/scalar.hpp"
#include "ingest/row_encoder.hpp"
#include "rows/column_casts.hpp"

namespace weir::sql_streams {
class StreamTable;
}

/// A stream as INSERT and COPY write it.
namespace weir::sql {

/// A column that a statement can write.
struct TargetColumn {
  std::string name;
  ingest::Input input;
  duckdb::LogicalType type;
  /// Its type then only says how to read text, and no value is converted to it.
  bool is_inferred = false;
  /// Null unless it has a DEFAULT.
  std::shared_ptr<Scalar> default_value;
  duckdb::Value fallback = duckdb::Value();
  /// The text of the DEFAULT.
  std::string default_expression;

  [[nodiscard]] rows::CastTarget cast_target() const {
    using enum ingest::Input::Role;
    return {name, type, is_inferred, input.role == key || input.role == value};
  }
};

struct StreamTarget {
  streams::StreamHandle stream;
  typing::Layout layout;
  std::string table;
  std::vector<TargetColumn> columns;
  bool is_change_feed = false;

  [[nodiscard]] bool is_inferred() const { return layout.value.definition == nullptr; }
};

[[nodiscard]] Outcome<StreamTarget> target_of(const sql_streams::StreamTable& table);

/// One of the system columns that can be written.
[[nodiscard]] TargetColumn system_target(ingest::Input::Role role);

/// Those that a statement gives, and then the others that have a DEFAULT.
struct WrittenColumns {
  std::vector<TargetColumn> columns;
  size_t given_count = 0;
};

/// Without `names`, the statement gives the first `width` columns, or else all of them.
[[nodiscard]] Outcome<WrittenColumns> choose_columns(const StreamTarget& target,
                                                     std::span<const std::string> names,
                                                     std::optional<size_t> width);

/// For an INSERT into a stream that has ON CONFLICT.
[[nodiscard]] Failure refusal_of_conflict_clause();

}  // namespace weir::sql
