#pragma once

#include "tables/transaction.hpp"

namespace weir::row_writes {

/// Emits a table's changes to the stream that it is published as. Rows have every column.
class Publisher {
 public:
  /// The table must outlive it.
  Publisher(tables::Transaction& transaction, const tables::Table& table);

  void put(rows::RowView row);
  /// Emits a tombstone.
  void erase(rows::RowView row);

 private:
  void follow_stream();

  tables::Transaction& transaction_;
  const tables::Table& table_;
  std::optional<uint64_t> catalog_version_;
  std::shared_ptr<const tables::Outlet> rows_;
  std::shared_ptr<const tables::Outlet> tombstones_;
  /// The primary key, and a NULL.
  rows::Row tombstone_;
};

/// What the transaction's events are dated.
[[nodiscard]] inline Timestamp event_time(const tables::Transaction& transaction) {
  return Timestamp(transaction.start_time / 1000);
}

}  // namespace weir::row_writes
