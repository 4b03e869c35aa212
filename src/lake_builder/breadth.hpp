#pragma once

#include <span>

#include "lake/fields.hpp"

namespace weir::lake_builder {

/// The memory that a stream's columns take to write, however few values they have.
class Breadth {
 public:
  Breadth() = default;
  explicit Breadth(std::span<const lake::Field> columns);

  /// The columns and nested fields that are not structs.
  [[nodiscard]] size_t leaves() const { return leaves_; }
  /// What a row group takes for each `STANDARD_VECTOR_SIZE` rows that it begins.
  [[nodiscard]] size_t vector_bytes() const;
  /// That, and what the writer keeps while it encodes them.
  [[nodiscard]] size_t writing_bytes() const;
  /// What the writer keeps of each row group until a file of up to `file_bytes` ends. A file has
  /// room for several, or merging would not make files fewer.
  [[nodiscard]] size_t footer_bytes(size_t file_bytes) const;
  /// How many rows fit in a chunk of `bytes`, strings and lists' entries aside.
  [[nodiscard]] size_t chunk_rows(size_t bytes) const;

 private:
  size_t leaves_ = 0;
};

}  // namespace weir::lake_builder
