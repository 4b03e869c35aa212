#pragma once

#include <duckdb/common/types/data_chunk.hpp>
#include <duckdb/common/types/vector.hpp>

#include "dialect/values.hpp"

/// Loops over DuckDB's vectors for functions that map NULL to NULL.
namespace weir::sql {

inline Int128 to_native(duckdb::hugeint_t value) {
  return static_cast<Int128>(static_cast<Unsigned128>(value.upper) << 64 | value.lower);
}
inline duckdb::hugeint_t to_hugeint(Int128 value) {
  return {static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)};
}

/// Reads a vector of any layout.
template <typename Value>
class Operand {
 public:
  Operand(duckdb::Vector& vector, size_t count) { vector.ToUnifiedFormat(count, format_); }

  [[nodiscard]] bool has(size_t row) const {
    return format_.validity.RowIsValid(format_.sel->get_index(row));
  }
  const Value& operator[](size_t row) const {
    return reinterpret_cast<const Value*>(format_.data)[format_.sel->get_index(row)];
  }

 private:
  duckdb::UnifiedVectorFormat format_;
};

/// Fills `result` with what `compute` gives for each row in which no operand is NULL.
template <typename Compute, typename... Values>
void fill(duckdb::DataChunk& arguments, duckdb::Vector& result, Compute compute,
          const Operand<Values>&... operands) {
  const bool is_constant = arguments.AllConstant();
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  auto* values = reinterpret_cast<std::invoke_result_t<Compute, Values...>*>(result.GetData());
  for (size_t row = 0, count = is_constant ? 1 : arguments.size(); row < count; ++row) {
    if ((operands.has(row) && ...)) {
      values[row] = compute(operands[row]...);
    } else {
      duckdb::FlatVector::SetNull(result, row, true);
    }
  }
  if (is_constant) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

template <typename Value>
void map_values(duckdb::DataChunk& arguments, duckdb::Vector& result, auto compute) {
  fill(arguments, result, compute, Operand<Value>(arguments.data[0], arguments.size()));
}

template <typename Value>
void map_pairs(duckdb::DataChunk& arguments, duckdb::Vector& result, auto compute) {
  fill(arguments, result, compute, Operand<Value>(arguments.data[0], arguments.size()),
       Operand<Value>(arguments.data[1], arguments.size()));
}

inline std::string_view view(const duckdb::string_t& text) {
  return {text.GetData(), text.GetSize()};
}

}  // namespace weir::sql
