#pragma once

#include "rows/codec.hpp"
#include "tables/definitions.hpp"

namespace weir::tables {

/// How one table's rows and index entries are stored; see docs/table-format.md. Rows have every
/// column, the hidden key too. Thread-safe.
class RowFormat {
 public:
  /// `table` must outlive it.
  explicit RowFormat(const Table& table);

  /// These replace what `to` held.
  void encode(rows::RowView row, Bytes& to) const;
  void encode_key(rows::RowView row, Bytes& to) const;
  void decode(ByteView stored, std::span<rows::Datum> row) const;

  /// Where a row and its entries are. `partition_key` is scratch space.
  [[nodiscard]] state::LaneId lane_of(rows::RowView row, rows::Row& partition_key) const;
  [[nodiscard]] std::span<const duckdb::LogicalType> partition_types() const {
    return partition_types_;
  }

  /// Completes an entry of a secondary index, whose `key` has the values of its parts. An entry
  /// that `is_alone` is the only one that may have those values.
  static void point_to(ByteView row_key, bool is_alone, Bytes& key, Bytes& value);
  /// The key of the row that an entry points to.
  [[nodiscard]] static ByteView row_key_in(ByteView key, ByteView value);

 private:
  const Table& table_;
  const rows::RowCodec codec_;
  std::vector<duckdb::LogicalType> partition_types_;
};

}  // namespace weir::tables
