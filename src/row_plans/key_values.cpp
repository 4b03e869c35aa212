#include "row_plans/key_values.hpp"

#include "row_plans/bound_tree.hpp"
#include "row_plans/runtime.hpp"

namespace weir::row_plans {
namespace {

using sql::Int128;

constexpr int64_t microseconds_per_day = 86'400'000'000;

Int128 floor_divide(Int128 dividend, Int128 divisor) {
  return dividend / divisor - (dividend % divisor < 0 ? 1 : 0);
}

/// Keys are only compared, so any value of the column's physical type will do.
class NarrowedKey final : public rows::Expression {
 public:
  NarrowedKey(rows::ExpressionPointer value, int dropped_places, size_t column_bytes,
              Comparison comparison)
      : value_(std::move(value)),
        comparison_(comparison),
        is_wide_(column_bytes == sizeof(Int128)),
        greatest_(static_cast<Int128>((sql::Unsigned128{1} << (8 * column_bytes - 1)) - 1)) {
    for (int place = 0; place < dropped_places; ++place) divisor_ *= 10;
  }

  const rows::Datum& evaluate() override {
    const rows::Datum& value = value_->evaluate();
    if (value.is_null()) return value;
    const std::optional<Int128> key =
        narrow(value.kind() == rows::Datum::Kind::wide ? value.wide() : value.integer());
    if (!key) return result_ = rows::Datum();
    return result_ = is_wide_ ? rows::Datum(*key) : rows::Datum(static_cast<int64_t>(*key));
  }

 private:
  [[nodiscard]] std::optional<Int128> narrow(Int128 units) const {
    using enum Comparison;
    const Int128 least = -greatest_ - 1;
    const Int128 floor = divisor_ == 1 ? units : floor_divide(units, divisor_);
    const bool is_whole = divisor_ == 1 || units % divisor_ == 0;
    switch (comparison_) {
      case equal:
        if (is_whole && floor >= least && floor <= greatest_) return floor;
        break;
      case at_least:
      case above:
        if (is_whole && comparison_ == at_least && floor <= greatest_)
          return std::max(floor, least);
        if (floor < greatest_) return std::max(floor + 1, least);
        break;
      case at_most:
      case below:
        if ((!is_whole || comparison_ == at_most) && floor >= least)
          return std::min(floor, greatest_);
        if (floor > least) return std::min(floor - 1, greatest_);
        break;
    }
    return std::nullopt;
  }

  const rows::ExpressionPointer value_;
  const Comparison comparison_;
  const bool is_wide_;
  const Int128 greatest_;
  Int128 divisor_ = 1;
  rows::Datum result_;
};

}  // namespace

KeyFit key_fit(const duckdb::LogicalType& compared, const duckdb::LogicalType& column) {
  using enum duckdb::LogicalTypeId;
  if (compared == column) return KeyFit::same;
  const std::optional<int> compared_scale = exact_scale(compared);
  const std::optional<int> column_scale = exact_scale(column);
  if (compared_scale && column_scale && *column_scale <= *compared_scale) return KeyFit::narrowed;
  const bool is_moment = compared.id() == TIMESTAMP || compared.id() == TIMESTAMP_TZ;
  const bool is_local = column.id() == DATE || column.id() == TIMESTAMP;
  return is_moment && is_local ? KeyFit::loosened : KeyFit::none;
}

rows::ExpressionPointer narrow_key(rows::ExpressionPointer value,
                                   const duckdb::LogicalType& compared,
                                   const duckdb::LogicalType& column, Comparison comparison) {
  return std::make_unique<NarrowedKey>(std::move(value),
                                       *exact_scale(compared) - *exact_scale(column),
                                       duckdb::GetTypeIdSize(column.InternalType()), comparison);
}

rows::ExpressionPointer loosen_key(rows::ExpressionPointer value,
                                   const duckdb::LogicalType& compared,
                                   const duckdb::LogicalType& column, bool is_least,
                                   bool has_offset) {
  // A session's zone can be a week from UTC.
  const bool may_differ = has_offset && compared.id() == duckdb::LogicalTypeId::TIMESTAMP_TZ;
  const int64_t slack = (may_differ ? 7 * microseconds_per_day : 0) * (is_least ? -1 : 1);
  const bool is_date = column.id() == duckdb::LogicalTypeId::DATE;
  return make_expression([value = std::move(value), slack, is_date]() -> rows::Datum {
    const rows::Datum& moment = value->evaluate();
    if (moment.is_null()) return {};
    const auto bound = static_cast<int64_t>(
        std::clamp<Int128>(Int128{moment.integer()} + slack, -INT64_MAX, INT64_MAX));
    if (!is_date) return rows::Datum(bound);
    if (bound == INT64_MAX || bound == -INT64_MAX)
      return rows::Datum(int64_t{bound > 0 ? INT32_MAX : -INT32_MAX});
    return rows::Datum(static_cast<int64_t>(floor_divide(bound, microseconds_per_day)));
  });
}

}  // namespace weir::row_plans
