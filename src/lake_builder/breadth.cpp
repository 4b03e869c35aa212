#include "lake_builder/breadth.hpp"

#include <algorithm>
#include <bit>
#include <duckdb/common/vector_size.hpp>

#include "base/bytes.hpp"

namespace weir::lake_builder {
namespace {

/// The most that one value takes in a vector.
constexpr size_t widest_slot_bytes = 16;
/// Levels, a dictionary, a page, and the vectors through which DuckDB reads a row group back.
constexpr size_t encoder_bytes_per_leaf = 48 * kib;
constexpr size_t footer_bytes_per_leaf = kib;
constexpr size_t least_groups_in_file = 6;

}  // namespace

Breadth::Breadth(std::span<const lake::Field> columns) {
  for (const lake::Field& field : columns) {
    leaves_ += Breadth(field.children).leaves_ + (field.kind == lake::Kind::structure ? 0U : 1U);
  }
}

size_t Breadth::vector_bytes() const { return leaves_ * widest_slot_bytes * STANDARD_VECTOR_SIZE; }

size_t Breadth::writing_bytes() const { return vector_bytes() + leaves_ * encoder_bytes_per_leaf; }

size_t Breadth::footer_bytes(size_t file_bytes) const {
  return std::min(leaves_ * footer_bytes_per_leaf, file_bytes / least_groups_in_file);
}

size_t Breadth::chunk_rows(size_t bytes) const {
  const size_t rows = bytes / std::max<size_t>(1, leaves_ * widest_slot_bytes);
  return std::clamp<size_t>(std::bit_floor(rows), 1, STANDARD_VECTOR_SIZE);
}

}  // namespace weir::lake_builder
