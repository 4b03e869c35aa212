#pragma once

#include "base/bytes.hpp"
#include "rows/datum.hpp"
#include "rows/type.hpp"

/// The stored forms of rows and keys. They never change, and do not depend on DuckDB's release.
namespace weir::rows {

/// Thread-safe.
class RowCodec {
 public:
  explicit RowCodec(std::vector<duckdb::LogicalType> types);

  /// Appends to `to`.
  void encode(RowView row, Bytes& to) const;
  /// `row` has a place for each type. A row that was stored with fewer columns ends in NULLs.
  void decode(ByteView stored, std::span<Datum> row) const;

 private:
  std::vector<duckdb::LogicalType> types_;
  std::vector<Datum::Kind> kinds_;
};

/// Appends bytes that sort as `compare` does, or the other way round, and that are equal just if
/// the values are. No value's bytes begin with another's, and the first is never 0xff, so a key
/// with 0xff after it follows every key that begins with it.
void append_key(const Datum& value, const duckdb::LogicalType& type, bool is_descending, Bytes& to);

/// The same for text or bytes, in rising order.
void append_bytes_key(ByteView bytes, Bytes& to);

}  // namespace weir::rows
