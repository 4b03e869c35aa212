#include "rows/vectors.hpp"

#include "dialect/kernels.hpp"
#include "dialect/value_memory.hpp"
#include "rows/codec.hpp"

namespace weir::rows {
namespace {

using duckdb::dtime_tz_t;
using duckdb::PhysicalType;

/// Flipped in a UHUGEINT, so that it sorts as a signed number.
constexpr sql::Unsigned128 top_bit = sql::Unsigned128{1} << 127;

/// Calls `visit` with a zero of the C++ type in which DuckDB holds `type`, which is not nested.
template <typename Visit>
auto with_storage(const duckdb::LogicalType& type, Visit visit) {
  // clang-format off
  switch (type.InternalType()) {
    case PhysicalType::BOOL: return visit(bool{});
    case PhysicalType::INT8: return visit(int8_t{});
    case PhysicalType::INT16: return visit(int16_t{});
    case PhysicalType::INT32: return visit(int32_t{});
    case PhysicalType::INT64:
      return type.id() == duckdb::LogicalTypeId::TIME_TZ ? visit(dtime_tz_t{}) : visit(int64_t{});
    case PhysicalType::UINT8: return visit(uint8_t{});
    case PhysicalType::UINT16: return visit(uint16_t{});
    case PhysicalType::UINT32: return visit(uint32_t{});
    case PhysicalType::UINT64: return visit(uint64_t{});
    case PhysicalType::INT128: return visit(duckdb::hugeint_t{});
    case PhysicalType::UINT128: return visit(duckdb::uhugeint_t{});
    case PhysicalType::FLOAT: return visit(float{});
    case PhysicalType::DOUBLE: return visit(double{});
    case PhysicalType::INTERVAL: return visit(duckdb::interval_t{});
    default: return visit(duckdb::string_t{});
  }
  // clang-format on
}

template <typename Stored>
Datum from_storage(const Stored& value) {
  if constexpr (std::is_same_v<Stored, duckdb::string_t>) {
    return Datum(sql::view(value));
  } else if constexpr (std::is_same_v<Stored, duckdb::interval_t>) {
    return Datum(sql::Interval{value.months, value.days, value.micros});
  } else if constexpr (std::is_same_v<Stored, duckdb::hugeint_t>) {
    return Datum(sql::to_native(value));
  } else if constexpr (std::is_same_v<Stored, duckdb::uhugeint_t>) {
    return Datum(
        static_cast<sql::Int128>((sql::Unsigned128{value.upper} << 64 | value.lower) ^ top_bit));
  } else if constexpr (std::is_same_v<Stored, dtime_tz_t>) {
    return Datum(static_cast<int64_t>(value.sort_key()));
  } else if constexpr (std::is_same_v<Stored, uint64_t>) {
    return Datum(sql::Int128{value});
  } else if constexpr (std::is_floating_point_v<Stored>) {
    return Datum(double{value});
  } else {
    return Datum(static_cast<int64_t>(value));
  }
}

/// A string still refers to the datum's bytes.
template <typename Stored>
Stored to_storage(const Datum& datum) {
  if constexpr (std::is_same_v<Stored, duckdb::string_t>) {
    return {datum.bytes().data(), static_cast<uint32_t>(datum.bytes().size())};
  } else if constexpr (std::is_same_v<Stored, duckdb::interval_t>) {
    return std::bit_cast<Stored>(datum.interval());
  } else if constexpr (std::is_same_v<Stored, duckdb::hugeint_t>) {
    return sql::to_hugeint(datum.wide());
  } else if constexpr (std::is_same_v<Stored, duckdb::uhugeint_t>) {
    const sql::Unsigned128 bits = datum.wide() ^ top_bit;
    return {static_cast<uint64_t>(bits >> 64), static_cast<uint64_t>(bits)};
  } else if constexpr (std::is_same_v<Stored, dtime_tz_t>) {
    const auto key = static_cast<uint64_t>(datum.integer());
    return Stored(key - Stored::encode_micros((key & Stored::OFFSET_MASK) * Stored::OFFSET_MICROS));
  } else if constexpr (std::is_same_v<Stored, uint64_t>) {
    return static_cast<Stored>(datum.wide());
  } else if constexpr (std::is_floating_point_v<Stored>) {
    return static_cast<Stored>(datum.real());
  } else {
    return static_cast<Stored>(datum.integer());
  }
}

}  // namespace

Datum::Kind kind_of(const duckdb::LogicalType& type) {
  if (type.IsNested()) return Datum::Kind::boxed;
  return with_storage(type, [](auto zero) { return from_storage(zero).kind(); });
}

Datum to_datum(const duckdb::Value& value) {
  if (value.IsNull()) return {};
  if (value.type().IsNested()) return Datum::box(value);
  return with_storage(value.type(), [&]<typename Stored>(Stored) {
    return from_storage(value.GetValueUnsafe<Stored>());
  });
}

duckdb::Value to_value(const Datum& datum, const duckdb::LogicalType& type) {
  if (datum.is_null()) return duckdb::Value(type);
  if (datum.kind() == Datum::Kind::boxed) return datum.boxed();
  return with_storage(type, [&]<typename Stored>(Stored) {
    auto stored = to_storage<Stored>(datum);
    return duckdb::Vector(type, duckdb::data_ptr_cast(&stored)).GetValue(0);
  });
}

Datum read(duckdb::Vector& vector, size_t row) {
  const bool is_null = vector.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR
                           ? duckdb::ConstantVector::IsNull(vector)
                           : duckdb::FlatVector::IsNull(vector, row);
  if (is_null) return {};
  if (vector.GetType().id() == duckdb::LogicalTypeId::LIST) {
    // As values, its elements take many times the room that they have here.
    sql::check_value_memory(duckdb::ListVector::GetData(vector)[row].length *
                            sizeof(duckdb::Value));
  }
  if (vector.GetType().IsNested()) return Datum::box(vector.GetValue(row));
  return with_storage(vector.GetType(), [&]<typename Stored>(Stored) {
    return from_storage(reinterpret_cast<const Stored*>(vector.GetData())[row]);
  });
}

void write(const Datum& datum, duckdb::Vector& vector, size_t row) {
  if (datum.is_null()) return duckdb::FlatVector::SetNull(vector, row, true);
  if (datum.kind() == Datum::Kind::boxed) return vector.SetValue(row, datum.boxed());
  duckdb::FlatVector::Validity(vector).SetValid(row);
  with_storage(vector.GetType(), [&]<typename Stored>(Stored) {
    auto stored = to_storage<Stored>(datum);
    if constexpr (std::is_same_v<Stored, duckdb::string_t>) {
      if (!stored.IsInlined()) stored = duckdb::StringVector::AddStringOrBlob(vector, stored);
    }
    reinterpret_cast<Stored*>(vector.GetData())[row] = stored;
  });
}

void VectorReader::open(duckdb::Vector& vector, size_t count) {
  vector_ = &vector;
  vector.ToUnifiedFormat(count, format_);
  is_bytes_ = vector.GetType().InternalType() == PhysicalType::VARCHAR;
  if (vector.GetType().IsNested()) {
    read_ = [](const VectorReader& self, size_t row, Datum& to) {
      to = Datum::box(self.vector_->GetValue(row));
    };
    return;
  }
  with_storage(vector.GetType(), [this]<typename Stored>(Stored) {
    read_ = [](const VectorReader& self, size_t row, Datum& to) {
      const Stored& value =
          reinterpret_cast<const Stored*>(self.format_.data)[self.format_.sel->get_index(row)];
      if constexpr (std::is_same_v<Stored, duckdb::string_t>) {
        to.assign(sql::view(value));
      } else {
        // Made in place: reading back a temporary that was just written stalls the processor.
        std::destroy_at(&to);
        new (&to) Datum(from_storage(value));
      }
    };
  });
}

void VectorReader::append_key(size_t row, Bytes& to) const {
  if (!is_bytes_ || is_null(row)) {
    Datum value;
    read(row, value);
    return rows::append_key(value, vector_->GetType(), false, to);
  }
  append_bytes_key(sql::view(reinterpret_cast<const duckdb::string_t*>(
                       format_.data)[format_.sel->get_index(row)]),
                   to);
}

void read_row(duckdb::DataChunk& chunk, size_t row, std::span<Datum> to) {
  for (size_t column = 0; column < to.size(); ++column) to[column] = read(chunk.data[column], row);
}

void append_row(RowView row, duckdb::DataChunk& chunk) {
  for (size_t column = 0; column < chunk.ColumnCount(); ++column) {
    write(row[column], chunk.data[column], chunk.size());
  }
  chunk.SetCardinality(chunk.size() + 1);
}

}  // namespace weir::rows
