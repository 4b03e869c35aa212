#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace duckdb {
struct LogicalType;
class Vector;
}  // namespace duckdb

namespace weir::schema {

/// A column that a query reads, by its place in the schema, or such a field of a struct.
struct Wanted {
  size_t index = 0;
  /// If there are any, only these fields of the struct are read and the others are NULL.
  std::vector<Wanted> fields;
};

/// Writes the values of records into DuckDB vectors, a chunk at a time. Values need
/// `record::read_padding_bytes` after them. Not thread-safe.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Why `value` does not decode, if it does not. The reason lasts until the next call.
  [[nodiscard]] virtual std::optional<ByteView> fault(ByteView value) = 0;

  /// Starts a chunk, given an empty vector for each wanted column.
  virtual void begin(std::span<duckdb::Vector* const> vectors) = 0;
  /// `value` must have no fault and must be one that the schema covers. Without one, the columns
  /// are NULL. Returns the bytes that the chunk's lists have taken so far.
  virtual size_t write(const std::optional<ByteView>& value, size_t row) = 0;
  virtual void finish() = 0;
};

/// The columns of a stream's values, in whatever format they are. Immutable.
class Schema {
 public:
  virtual ~Schema() = default;

  /// Names differ from each other in more than case.
  [[nodiscard]] virtual size_t column_count() const = 0;
  [[nodiscard]] virtual const std::string& column_name(size_t index) const = 0;
  [[nodiscard]] virtual const duckdb::LogicalType& column_type(size_t index) const = 0;

  /// A field at any depth, as it is spelled in records and as SQL knows it.
  struct Spelling {
    std::string key;
    std::string name;
    bool is_struct = false;
  };
  [[nodiscard]] virtual std::span<const Spelling> spellings() const = 0;

  /// The decoder must not outlive the schema. It throws rather than let the lists of one chunk take
  /// more than `max_list_bytes`.
  [[nodiscard]] virtual std::unique_ptr<Decoder> make_decoder(std::span<const Wanted> columns,
                                                              size_t max_list_bytes) const = 0;
};

}  // namespace weir::schema
