#pragma once

#include <expected>
#include <memory>
#include <span>
#include <vector>

#include "ingest/staging.hpp"
#include "record/cursor.hpp"
#include "typing/layout.hpp"

namespace duckdb {
class DataChunk;
}

namespace weir::ingest {

/// Why a row cannot be written.
struct Refusal {
  enum class Cause { null_value, unfit_value, too_large, bad_partition, missing_key };

  Cause cause = Cause::unfit_value;
  /// Its place in the chunk or among the documents of the call.
  size_t row = 0;
  /// Names the column.
  std::string message;
};

/// What one vector of a chunk holds.
struct Input {
  enum class Role {
    /// A column of the values or of the keys, or of both if both have that key.
    field,
    /// These have the types of the system columns, and take the place of what would be written. A
    /// NULL timestamp, partition or key leaves that to the encoder, and a NULL value is a
    /// tombstone.
    key,
    value,
    timestamp,
    partition,
    headers,
  };

  Role role = Role::field;
  /// For a field: as the schema or the records spell it.
  std::string key;
};

/// A JSON value to be written as a record.
struct Document {
  ByteView text;
  /// Each in place of what would be written.
  std::optional<ByteView> key;
  std::optional<Timestamp> timestamp;
  std::optional<PartitionId> partition;
  std::span<const record::Header> headers;
};

/// A record that is ready for a batch.
struct NewRecord {
  Timestamp timestamp;
  std::optional<ByteView> key;
  std::optional<ByteView> value;
  std::span<const record::Header> headers;
  /// Chosen by the key, or freely, if empty.
  std::optional<PartitionId> partition;
};

/// Turns rows into batches for one stream, in its format and with its keys, placed by murmur2.
/// Rows without a key stay together, a batch to a partition. Not thread-safe, but one statement may
/// use several.
class RowEncoder {
 public:
  /// Records are dated `now` unless they say otherwise. With `key_fields`, each key is a JSON
  /// object of those, whatever the stream declares.
  RowEncoder(streams::Streams& streams, streams::StreamHandle stream, const typing::Layout& layout,
             Timestamp now, std::vector<std::string> key_fields = {});
  ~RowEncoder();

  /// Where the stream has a schema, a field's vector has exactly its column's type, and a column
  /// that is not given takes the schema's fallback. Otherwise any type will do, and the fields are
  /// written as a JSON object. `inputs` must be the same in each call. It flattens the chunk.
  [[nodiscard]] std::expected<void, Refusal> write(std::span<const Input> inputs,
                                                   duckdb::DataChunk& chunk);

  /// The two halves of that, for a caller that keeps the records itself. The stream would take the
  /// record, whose bytes last until the next call.
  [[nodiscard]] std::expected<void, Refusal> begin(std::span<const Input> inputs,
                                                   duckdb::DataChunk& chunk);
  [[nodiscard]] std::expected<NewRecord, Refusal> encode(size_t row, Timestamp now);
  /// Whether `begin` copied nothing, so that `encode` sees later changes to the chunk's scalars.
  [[nodiscard]] bool reads_in_place() const;

  /// A stream of plain JSON gets each text byte for byte, once it is known to be valid and to fit.
  /// For any other, the object's fields are encoded.
  [[nodiscard]] std::expected<void, Refusal> write(std::span<const Document> documents);

  /// The batches that are full, or with `is_last` all of them, in order within each partition.
  [[nodiscard]] std::vector<Encoded> take(bool is_last);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::ingest
