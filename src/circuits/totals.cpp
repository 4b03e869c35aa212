#include "circuits/totals.hpp"

#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "rows/numbers.hpp"

namespace weir::circuits {
namespace {

using rows::Datum;

int scale_of(const duckdb::LogicalType& type) {
  return type.id() == duckdb::LogicalTypeId::DECIMAL ? duckdb::DecimalType::GetScale(type) : 0;
}

ExactSum& real_sum_of(Total& total) {
  if (!total.real_sum) total.real_sum = std::make_unique<ExactSum>();
  return *total.real_sum;
}

}  // namespace

bool Measure::beats(const Datum& value, const Datum& extreme) const {
  if (extreme.is_null()) return true;
  const int order = rows::compare(value, extreme);
  return kind == Kind::least ? order < 0 : order > 0;
}

void Total::add_stored_types(const Measure& measure, Types& to) {
  to.insert(to.end(), 2, duckdb::LogicalType::BIGINT);
  to.push_back(measure.is_extreme() ? measure.type
               : measure.is_real()  ? duckdb::LogicalType::BLOB
                                    : duckdb::LogicalType::HUGEINT);
}

void Total::add(const Measure& measure, const Datum& value, int64_t weight) {
  if (measure.is_extreme()) {
    if (measure.beats(value, extreme)) extreme = value;
    return;
  }
  count += weight;
  if (measure.kind == Measure::Kind::count) return;
  if (value.kind() == Datum::Kind::real) return real_sum_of(*this).add(value.real(), weight);
  if (value.kind() == Datum::Kind::integer) return add_exact(sql::Int128{value.integer()} * weight);
  if (sql::Int128 amount = 0; !__builtin_mul_overflow(value.wide(), weight, &amount))
    return add_exact(amount);
  // Halving the weight soon makes the product fit.
  count -= weight;
  add(measure, value, weight / 2);
  add(measure, value, weight - weight / 2);
}

void Total::add(const Measure& measure, const Total& other) {
  if (!other.extreme.is_null()) add(measure, other.extreme, 1);
  count += other.count;
  wraps += other.wraps;
  add_exact(other.sum);
  if (other.real_sum) real_sum_of(*this).add(*other.real_sum);
}

Datum Total::result(const Measure& measure) const {
  if (measure.is_extreme()) return extreme;
  if (measure.kind == Measure::Kind::count) return Datum(count);
  if (count == 0) return {};
  const bool is_average = measure.kind == Measure::Kind::average;
  if (measure.is_real())
    return Datum(real_sum->value() / (is_average ? static_cast<double>(count) : 1));
  if (wraps != 0) rows::raise_aggregate_overflow();
  if (is_average) {
    const auto mean =
        sql::divide_rounded(sum, count, scale_of(measure.type) - scale_of(measure.argument_type));
    if (!mean) rows::raise_aggregate_overflow();
    return Datum(*mean);
  }
  if (measure.type != duckdb::LogicalType::BIGINT) return Datum(sum);
  if (static_cast<int64_t>(sum) != sum) rows::raise_aggregate_overflow();
  return Datum(static_cast<int64_t>(sum));
}

void Total::store(const Measure& measure, std::span<Datum> to) const {
  to[0] = count != 0 ? Datum(count) : Datum();
  to[1] = wraps != 0 ? Datum(wraps) : Datum();
  to[2] = measure.is_extreme() ? extreme
          : real_sum           ? Datum(real_sum->encode())
          : sum != 0           ? Datum(sum)
                               : Datum();
}

void Total::load(const Measure& measure, rows::RowView from) {
  *this = {from[0].is_null() ? 0 : from[0].integer(), from[1].is_null() ? 0 : from[1].integer()};
  if (from[2].is_null()) return;
  if (measure.is_extreme()) {
    extreme = from[2];
  } else if (measure.is_real()) {
    real_sum = std::make_unique<ExactSum>(ExactSum::decode(from[2].bytes()));
  } else {
    sum = from[2].wide();
  }
}

}  // namespace weir::circuits
