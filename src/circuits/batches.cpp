#include "circuits/batches.hpp"

namespace weir::circuits {
namespace {

constexpr size_t max_batch_heap_bytes = 4 * mib;

}  // namespace

void BatchReader::open(duckdb::DataChunk& chunk) {
  columns_.resize(chunk.ColumnCount());
  cells_.resize(chunk.ColumnCount());
  for (size_t column = 0; column < columns_.size(); ++column)
    columns_[column].open(chunk.data[column], chunk.size());
}

BatchWriter::BatchWriter(const Types& types, std::function<void(const Batch&)> take)
    : types_(types), take_(std::move(take)) {}

BatchWriter& BatchWriter::put(const rows::Datum& value) {
  if (chunk_.data.empty()) chunk_.Initialize(duckdb::Allocator::DefaultAllocator(), types_);
  heap_bytes_ += rows::heap_bytes(value);
  rows::write(value, chunk_.data[column_++], weights_.size());
  return *this;
}

BatchWriter& BatchWriter::put_nulls(size_t count) {
  for (; count > 0; --count) put(rows::Datum());
  return *this;
}

void BatchWriter::end_row(int64_t weight) {
  put_nulls(types_.size() - column_);
  column_ = 0;
  weights_.push_back(weight);
  if (weights_.size() == STANDARD_VECTOR_SIZE || heap_bytes_ > max_batch_heap_bytes) flush();
}

void BatchWriter::flush() {
  if (weights_.empty()) return;
  chunk_.SetCardinality(weights_.size());
  take_({chunk_, weights_.data()});
  discard();
}

void BatchWriter::discard() {
  if (weights_.empty() && column_ == 0) return;
  chunk_.Reset();
  weights_.clear();
  column_ = heap_bytes_ = 0;
}

}  // namespace weir::circuits
