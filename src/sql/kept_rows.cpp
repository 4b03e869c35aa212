#include "sql/kept_rows.hpp"

#include <bit>

#include "dialect/duckdb_errors.hpp"
#include "rows/vectors.hpp"

namespace weir::sql {
namespace {

/// Less than this is not accounted for, and its room is kept for the next run.
constexpr size_t kept_rows_step_bytes = 64 * kib;

}  // namespace

void KeptRows::start(std::span<const rows::Field> fields) {
  const auto type_of = [](const rows::Field& field) -> auto& { return field.type.logical; };
  const bool was_large = !memory_.empty();
  if (was_large || !std::ranges::equal(fields, types_, {}, type_of)) {
    types_.clear();
    std::ranges::transform(fields, std::back_inserter(types_), type_of);
    chunk_.Destroy();
    chunk_capacity_ = 0;
    converters_ = std::vector<ColumnConverter>(fields.size());
    values_ = {};
    values_.shrink_to_fit();
    memory_.clear();
  }
  values_.clear();
  count_ = given_ = unheld_bytes_ = 0;
}

void KeptRows::add(rows::RowView row) {
  // Twice, for the list's spare room.
  for (const rows::Datum& value : row) unheld_bytes_ += (2 * sizeof value) + heap_bytes(value);
  if (unheld_bytes_ >= kept_rows_step_bytes) {
    memory_.push_back(or_raise(engine_.hold(std::exchange(unheld_bytes_, 0))));
  }
  values_.insert(values_.end(), row.begin(), row.end());
  ++count_;
}

const Rows* KeptRows::fetch(duckdb::ClientContext& context, std::span<const Column> columns,
                            size_t max_rows, bool is_utc) {
  const size_t count = std::min<size_t>({count_ - given_, max_rows, STANDARD_VECTOR_SIZE});
  if (count == 0) return nullptr;
  if (count > chunk_capacity_) {
    chunk_.Destroy();
    chunk_capacity_ = std::bit_ceil(count);
    chunk_.Initialize(duckdb::Allocator::DefaultAllocator(), types_, chunk_capacity_);
  } else {
    chunk_.Reset();
  }
  const size_t width = types_.size();
  for (const size_t end = given_ + count; given_ < end; ++given_) {
    rows::append_row(std::span(values_).subspan(given_ * width, width), chunk_);
  }
  rows_.count = count;
  rows_.columns.clear();
  for (size_t index = 0; index < width; ++index) {
    rows_.columns.push_back(converters_[index].convert(context, chunk_.data[index], count,
                                                       columns[index].type, is_utc));
  }
  return &rows_;
}

}  // namespace weir::sql
