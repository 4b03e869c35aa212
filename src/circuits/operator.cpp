#include "circuits/operator.hpp"

#include <fmt/format.h>

#include "dialect/duckdb_errors.hpp"
#include "dialect/jsonb.hpp"
#include "rows/vectors.hpp"

namespace weir::circuits {
namespace {

constexpr size_t max_noted_faults = 1000;
constexpr size_t max_fault_row_bytes = 64 * kib;

std::string shown_row(duckdb::ClientContext& context, const Heading& heading, rows::RowView row) {
  if (row.empty()) return "{}";
  duckdb::child_list_t<duckdb::Value> fields;
  for (size_t column = 0; column < row.size(); ++column)
    fields.emplace_back(heading.names[column], rows::to_value(row[column], heading.types[column]));
  const sql::Outcome<std::string> text = sql::catching(
      [&] { return sql::to_jsonb(context, duckdb::Value::STRUCT(std::move(fields))); });
  return text && text->size() <= max_fault_row_bytes ? *text : "null";
}

}  // namespace

const int64_t* Batch::ones() {
  static const std::vector<int64_t> weights(STANDARD_VECTOR_SIZE, 1);
  return weights.data();
}

int64_t shifted(int64_t time, int64_t shift) {
  return static_cast<int64_t>(
      std::clamp<sql::Int128>(sql::Int128{time} + shift, INT64_MIN, INT64_MAX));
}

int64_t Frontier::at(const Step& step) const {
  int64_t least = INT64_MAX;
  for (uint64_t left = inputs; left != 0; left &= left - 1)
    least = std::min(least, step.watermarks[std::countr_zero(left)]);
  return least == no_time ? no_time : shifted(least, offset);
}

void Part::hold(size_t bytes) {
  held_bytes_ += bytes;
  account_.set(held_bytes_);
  if (held_bytes_ <= max_bytes) return;
  sql::raise(sql::Failure{
      sql::Condition::out_of_memory,
      fmt::format("one step of the view needs over {} MiB, as when one row joins very many",
                  max_bytes * count / mib),
      "Raise --memory."});
}

void Part::end_step() {
  held_bytes_ = 0;
  account_.set(0);
  may_fire_timers = true;
  has_timers_left = has_deferred = false;
  faults = {};
}

void Part::note_fault(const sql::Failure& failure, const Heading& heading, rows::RowView row,
                      int64_t weight) {
  for (const std::string_view prefix : {"40", "53", "57", "58", "XX"}) {
    if (sql::sqlstate(failure).starts_with(prefix)) sql::raise(failure);
  }
  poll();
  faults.weight += weight;
  if (faults.rows.size() == max_noted_faults) return;
  faults.rows.try_emplace(shown_row(context, heading, row), failure).first->second.weight += weight;
}

void Operator::emit(const Batch& batch) {
  if (batch.size() == 0) return;
  part.poll();
  emitted_count += batch.size();
  for (const auto& [consumer, port] : consumers) consumer->push(port, batch);
}

}  // namespace weir::circuits
