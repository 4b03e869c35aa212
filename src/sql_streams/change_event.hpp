#pragma once

#include <expected>

#include "catalog/stream.hpp"
#include "schema/json_inference.hpp"
#include "sql_streams/system_columns.hpp"

namespace weir::sql_streams {

[[nodiscard]] inline bool is_change_feed(const catalog::Stream& stream) {
  return stream.config.envelope == catalog::StreamConfig::Envelope::debezium;
}

/// Which row of a change event is read.
enum class Image {
  after,
  before,
  /// The row that a deletion removes, and the one that any other change leaves.
  either,
};

constexpr ByteView unknown_operation =
    "the value is not a change event: its op is none of c, r, u, d and t";

/// `Operation::none` if there is no such operation.
[[nodiscard]] Operation operation_named(ByteView letter);

/// A change event in JSON. Its rows are objects in the event's text.
struct Change {
  Operation op = Operation::tombstone;
  std::optional<ByteView> before;
  std::optional<ByteView> after;
};

/// Takes apart Debezium's JSON events, with or without Kafka Connect's wrapper of `schema` and
/// `payload`. Not thread-safe.
class ChangeParser {
 public:
  explicit ChangeParser(const Limits& limits) : checker_(limits) {}

  /// `value` must be valid JSON unless it `is_suspect`. A reason lasts until the next call.
  [[nodiscard]] std::expected<Change, ByteView> parse(ByteView value, bool is_suspect);

 private:
  struct Members {
    ByteView op;
    ByteView before;
    ByteView after;
    ByteView payload;
  };
  Members members_of(ByteView object);

  schema::JsonInference checker_;
  std::string scratch_;
};

}  // namespace weir::sql_streams
