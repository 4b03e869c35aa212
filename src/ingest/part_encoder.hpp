#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/common/types/vector.hpp>

#include "ingest/row_encoder.hpp"
#include "schema/column.hpp"

namespace weir::ingest {

/// Encodes the keys or the values of a chunk's rows. Not thread-safe.
class PartEncoder {
 public:
  /// Fills the side's columns from the inputs that have their keys.
  PartEncoder(const typing::Side& side, typing::Part part, std::span<const Input> inputs);
  /// Writes the fields that are `named`, or all if none is: one key as text, and else an object.
  PartEncoder(typing::Part part, std::span<const std::string> named, std::span<const Input> inputs,
              const duckdb::DataChunk& chunk);

  /// Whether any input is one of its columns, and whether this one is.
  [[nodiscard]] bool has_inputs() const;
  [[nodiscard]] bool uses(size_t input) const;

  /// The chunk must be flat, and last until its rows are written.
  [[nodiscard]] std::expected<void, Refusal> begin(duckdb::DataChunk& chunk);
  /// Whether `begin` had to convert a vector.
  [[nodiscard]] bool has_cast() const { return has_cast_; }
  /// The bytes last until the next call. A key of one column that is NULL is null.
  [[nodiscard]] std::expected<std::optional<ByteView>, Refusal> write(size_t row);

 private:
  [[nodiscard]] std::optional<ByteView> write_text(size_t row);

  std::vector<schema::Column> columns_;
  /// For each column, its vector in the chunk, if it has one.
  std::vector<std::optional<size_t>> inputs_;
  /// Null for a key that is text.
  std::unique_ptr<schema::PayloadEncoder> encoder_;
  Bytes bytes_;
  size_t frame_bytes_ = 0;

  std::vector<duckdb::Vector> vectors_;
  bool has_cast_ = false;
};

/// Of a flat vector of text or blobs.
[[nodiscard]] inline std::optional<ByteView> bytes_at(duckdb::Vector& vector, size_t row) {
  if (!duckdb::FlatVector::Validity(vector).RowIsValid(row)) return std::nullopt;
  const auto& text = reinterpret_cast<const duckdb::string_t*>(vector.GetData())[row];
  return ByteView(text.GetData(), text.GetSize());
}

/// What goes in front of the side's payloads.
[[nodiscard]] Bytes frame_of(const typing::Side& side);

}  // namespace weir::ingest
