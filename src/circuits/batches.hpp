#pragma once

#include "circuits/operator.hpp"
#include "rows/codec.hpp"
#include "rows/vectors.hpp"

/// Between batches and single rows.
namespace weir::circuits {

/// Reads the rows of one batch after another.
class BatchReader {
 public:
  void open(duckdb::DataChunk& chunk);
  /// Valid until the next call.
  [[nodiscard]] rows::RowView row(size_t place) {
    for (size_t column = 0; column < cells_.size(); ++column)
      columns_[column].read(place, cells_[column]);
    return cells_;
  }
  [[nodiscard]] const rows::VectorReader& column(size_t place) const { return columns_[place]; }

 private:
  std::vector<rows::VectorReader> columns_;
  rows::Row cells_;
};

/// Gathers rows into batches.
class BatchWriter {
 public:
  BatchWriter(const Types& types, std::function<void(const Batch&)> take);
  /// For what an operator gives.
  BatchWriter(Operator& owner, const Types& types)
      : BatchWriter(types, [&owner](const Batch& batch) { owner.emit(batch); }) {}

  /// A row is written from left to right. Columns that it ends without are NULL.
  BatchWriter& put(const rows::Datum& value);
  BatchWriter& put(rows::RowView values) {
    for (const rows::Datum& value : values) put(value);
    return *this;
  }
  BatchWriter& put_nulls(size_t count);
  void end_row(int64_t weight);

  void flush();
  void discard();

 private:
  const Types types_;
  const std::function<void(const Batch&)> take_;
  /// It takes tens of kilobytes a column, so it is made when it is first needed.
  duckdb::DataChunk chunk_;
  std::vector<int64_t> weights_;
  size_t column_ = 0;
  size_t heap_bytes_ = 0;
};

/// Decodes one stored row at a time.
class RowDecoder {
 public:
  explicit RowDecoder(std::span<const duckdb::LogicalType> types)
      : codec_({types.begin(), types.end()}), cells_(types.size()) {}

  /// Valid until the next call.
  std::span<rows::Datum> operator()(ByteView stored) {
    codec_.decode(stored, cells_);
    return cells_;
  }
  [[nodiscard]] const rows::RowCodec& codec() const { return codec_; }
  [[nodiscard]] size_t width() const { return cells_.size(); }

 private:
  const rows::RowCodec codec_;
  rows::Row cells_;
};

}  // namespace weir::circuits
