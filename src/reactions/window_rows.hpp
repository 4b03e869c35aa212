#pragma once

#include "reactions/processor.hpp"
#include "row_writes/storage.hpp"
#include "rows/codec.hpp"
#include "tables/reader.hpp"

namespace weir::reactions {

/// The rows that a window shows, each under the number of its arrival, and the triggers that hear
/// of its slides. Failures are raised.
class WindowRows {
 public:
  WindowRows(Processor& processor, const row_plans::Relation& stream, tables::TableHandle table);

  /// A row of the stream in the window's columns, valid until the next call of any kind.
  [[nodiscard]] std::span<rows::Datum> convert(rows::RowView row);
  /// For a row that waits, and back.
  [[nodiscard]] ByteView encode(rows::RowView row);
  [[nodiscard]] std::span<rows::Datum> decode(ByteView stored);

  void show(std::span<rows::Datum> row, int64_t arrival);
  void expire(int64_t arrival);
  /// Fires the triggers of the slide that has shown and expired rows since the last call.
  void announce();
  /// Forgets a slide that has failed.
  void reset();

 private:
  /// Where one of the window's columns comes from, as the stream may have changed since.
  struct Origin {
    std::optional<size_t> column;
    rows::Datum cell;
    /// Null if the types are the same.
    rows::ExpressionPointer converted;
  };

  Processor& processor_;
  const tables::TableHandle table_;
  std::vector<Origin> origins_;
  const rows::RowCodec codec_;
  row_writes::Storage storage_;
  tables::Reader reader_;
  std::vector<tables::TriggerHandle> triggers_;
  bool keeps_shown_ = false;
  bool keeps_expired_ = false;

  rows::Row row_;
  rows::Row old_row_;
  Bytes encoded_;
  rows::Row shown_;
  rows::Row expired_;
};

}  // namespace weir::reactions
