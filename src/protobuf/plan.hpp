#pragma once

#include "protobuf/columns.hpp"
#include "protobuf/wire.hpp"
#include "schema/sink.hpp"

namespace weir::protobuf {

/// What is done with one value on the wire.
enum class Action : uint8_t {
  // Those whose column has the very type that was written.
  varint64,
  int32,
  uint32,
  zigzag64,
  boolean,
  fixed64,
  fixed32,
  text,
  timestamp,
  /// Any other scalar or well-known message.
  convert,
  json,
  /// Its `parts` are the writer's fields, and then the columns that the writer lacks.
  message,
  /// These take all occurrences of a field. Their one part is the step for each.
  list,
  map,
  /// A repeated field in a column that is not a list.
  only,
  /// A field that the reader lacks.
  skip,
  null_marks,
  mismatch,
};

/// What it means that a field is not on the wire.
enum class Absence : uint8_t {
  nothing,
  null,
  /// As if a zero, or an empty text, list or message, were.
  zero,
  constant,
  fault,
};

/// How a field of a writer's message, or each element of one, is read into a reader's column.
struct Step {
  /// The field is next if the next eight bytes, masked, are the tag. The default never is.
  uint64_t tag = 1;
  uint64_t tag_mask = 0;
  /// Zero for the actions that read tags themselves.
  uint8_t tag_bytes = 0;
  Action action = Action::skip;
  Absence absence = Absence::nothing;
  /// Oneofs may share one, which only costs a record a second reading.
  uint32_t oneof_bit = 0;
  /// Null if the column is not wanted.
  schema::Sink* sink = nullptr;
  const Field* written = nullptr;
  const Node* column = nullptr;
  const duckdb::Value* constant = nullptr;
  std::vector<Step> parts;
};

/// The `message` step that reads `written` as the table's columns. Fails if it would be too large.
[[nodiscard]] Result<Step> make_plan(const Message& written, const Table& table,
                                     schema::Sinks& sinks);

}  // namespace weir::protobuf
