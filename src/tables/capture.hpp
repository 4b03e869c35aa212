#pragma once

#include "rows/codec.hpp"
#include "tables/transaction.hpp"

namespace weir::tables {

/// A table's queue of changes for views. An entry commits with its change, in the row's lane, and
/// stays until the views have taken it. The entries of one row are in order. Not thread-safe.
class ChangeQueue {
 public:
  /// The table has a capture.
  explicit ChangeQueue(const Table& table);

  /// Rows have every column of the table. Either may be empty.
  void add(Transaction& transaction, state::LaneId lane, rows::RowView old_row,
           rows::RowView new_row);
  /// Gives the entry's rows, in the capture's columns, with -1 for the old and 1 for the new.
  void read(ByteView entry, const std::function<void(rows::RowView, int64_t weight)>& take);

 private:
  void encode_row(rows::RowView row, Bytes& to);

  const state::SpaceId space_;
  const rows::RowCodec codec_;
  /// For each of the capture's columns, its place in the table.
  std::vector<std::optional<size_t>> places_;
  rows::Row cells_;
  Bytes old_bytes_;
  Bytes new_bytes_;
};

/// Has the tables that `view` reads capture the columns that it uses. False if they did already.
bool capture_for(const View& view, Definitions& definitions, Database& database);
/// Stops capturing what no view uses. False if there was nothing.
bool prune_captures(Definitions& definitions);

}  // namespace weir::tables
