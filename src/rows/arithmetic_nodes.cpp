#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <duckdb/main/client_context.hpp>
#include <duckdb/planner/expression.hpp>

#include "dialect/arithmetic.hpp"
#include "dialect/decimal.hpp"
#include "dialect/intervals.hpp"
#include "dialect/wide_product.hpp"
#include "rows/nodes.hpp"
#include "rows/numbers.hpp"

namespace weir::rows {
namespace {

using duckdb::LogicalTypeId;
using sql::Int128;

/// False if the result does not fit, or there is none.
template <char Operator, typename Integer>
bool operate(Integer left, Integer right, Integer& result) {
  if constexpr (Operator == '+') return !__builtin_add_overflow(left, right, &result);
  if constexpr (Operator == '-') return !__builtin_sub_overflow(left, right, &result);
  if constexpr (Operator == '*') return !__builtin_mul_overflow(left, right, &result);
  if (right == 0 || right == -1) return false;
  result = Operator == '/' ? left / right : left % right;
  return true;
}

/// The binder has given the operands the width of the result, and scales that suit it.
template <char Operator>
ExpressionPointer exact_operator(Call& call, const ExactType& type) {
  if (type.is_wide) {
    return native<2>(call, [type](Datum& result, const Datum& left, const Datum& right) {
      Int128 units = 0;
      return operate<Operator>(units_of(left), units_of(right), units) && type.store(units, result);
    });
  }
  return native<2>(call, [least = static_cast<int64_t>(type.least),
                          greatest = static_cast<int64_t>(type.greatest)](
                             Datum& result, const Datum& left, const Datum& right) {
    int64_t units = 0;
    return operate<Operator>(left.integer(), right.integer(), units) && units >= least &&
           units <= greatest && put(result, units);
  });
}

template <typename Operate>
ExpressionPointer real_operator(Call& call) {
  return native<2>(call, [](Datum& result, const Datum& left, const Datum& right) {
    const double value = Operate()(left.real(), right.real());
    return std::isfinite(value) && put(result, value);
  });
}

ExpressionPointer exact_binary(Call& call, std::string_view name, const ExactType& type) {
  const auto left_type = ExactType::of(call.types[0]);
  const auto right_type = ExactType::of(call.types[1]);
  if (!left_type || !right_type) return nullptr;
  if (name == "+") return exact_operator<'+'>(call, type);
  if (name == "-") return exact_operator<'-'>(call, type);
  if (name == "*") return exact_operator<'*'>(call, type);
  if (name == "%" || name == "mod") return exact_operator<'%'>(call, type);
  if (name == sql::divide_function && !type.is_wide) return exact_operator<'/'>(call, type);
  if (name != sql::divide_function) return nullptr;
  return native<2>(call, [shift = type.scale - left_type->scale + right_type->scale](
                             Datum& result, const Datum& left, const Datum& right) {
    if (right.wide() == 0) return false;
    const auto units = sql::divide_rounded(left.wide(), right.wide(), shift);
    return units && put(result, *units);
  });
}

ExpressionPointer wide_product(Call& call) {
  using duckdb::DecimalType;
  return native<4>(call, [left_scale = DecimalType::GetScale(call.types[0]),
                          right_scale = DecimalType::GetScale(call.types[1])](
                             Datum& result, const Datum& left, const Datum& right,
                             const Datum& scale, const Datum& may_round) {
    const auto units = sql::multiply(
        {left.wide(), left_scale}, {right.wide(), right_scale}, static_cast<int>(scale.integer()),
        may_round.is_true() ? sql::Rounding::allowed : sql::Rounding::forbidden);
    return units && put(result, *units);
  });
}

ExpressionPointer exact_unary(Call& call, std::string_view name, const ExactType& type) {
  const auto from = ExactType::of(call.types[0]);
  if (!from) return nullptr;
  if (name == sql::bare_numeric_function && Rescaling::is_needless(*from, type)) {
    return call.inputs[0].take();
  }
  if (name != "abs" && (name != "-" || type.least == 0)) return nullptr;
  return native<1>(call, [type, negates_all = name == "-"](Datum& result, const Datum& value) {
    const Int128 units = units_of(value);
    return units != type.least && type.store(negates_all || units < 0 ? -units : units, result);
  });
}

ExpressionPointer real_arithmetic(Call& call, std::string_view name) {
  if (std::ranges::any_of(call.types,
                          [](auto& type) { return type.id() != LogicalTypeId::DOUBLE; })) {
    return nullptr;
  }
  if (call.types.size() == 1) {
    if (name != "-" && name != "abs") return nullptr;
    return native<1>(call, [negates = name == "-"](Datum& result, const Datum& value) {
      return put(result, negates ? -value.real() : std::abs(value.real()));
    });
  }
  if (name == "+") return real_operator<std::plus<>>(call);
  if (name == "-") return real_operator<std::minus<>>(call);
  if (name == "*") return real_operator<std::multiplies<>>(call);
  return name == sql::divide_function ? real_operator<std::divides<>>(call) : nullptr;
}

/// Within about 70,000 years of 1970, and so clear of infinity and of every overflow.
bool is_ordinary_time(Int128 microseconds) {
  constexpr int64_t bound = int64_t{1} << 61;
  return microseconds > -bound && microseconds < bound;
}

/// Whether `type` is a timestamp whose days all have 24 hours.
bool has_even_days(duckdb::ClientContext& context, const duckdb::LogicalType& type) {
  if (type.id() != LogicalTypeId::TIMESTAMP_TZ) return type.id() == LogicalTypeId::TIMESTAMP;
  duckdb::Value zone;
  return context.TryGetCurrentSetting("TimeZone", zone) && zone.ToString() == "UTC";
}

/// Months need a calendar, and so do days in a time zone.
ExpressionPointer shift_timestamp(Call& call, int sign) {
  const bool has_zone = !has_even_days(call.context, call.types[0]);
  return native<2>(call, [=](Datum& result, const Datum& moment, const Datum& offset) {
    const sql::Interval interval = offset.interval();
    if (interval.months != 0 || (has_zone && interval.days != 0)) return false;
    const Int128 days = Int128{interval.days} * sql::microseconds_in_day;
    if (!is_ordinary_time(moment.integer()) || !is_ordinary_time(days) ||
        !is_ordinary_time(interval.microseconds)) {
      return false;
    }
    return put(result, moment.integer() + sign * static_cast<int64_t>(sql::span_of(interval)));
  });
}

bool subtract_timestamps(Datum& result, const Datum& left, const Datum& right) {
  if (!is_ordinary_time(left.integer()) || !is_ordinary_time(right.integer())) return false;
  const auto [days, rest] = std::div(left.integer() - right.integer(), sql::microseconds_in_day);
  return put(result, sql::Interval{0, static_cast<int32_t>(days), rest});
}

}  // namespace

ExpressionPointer compile_arithmetic(Call& call, std::string_view name) {
  using enum LogicalTypeId;
  if (name == sql::wide_product_function) return wide_product(call);
  if (name == "normalized_interval") {
    return native<1>(call, [](Datum& result, const Datum& value) {
      return put(result, sql::justify(value.interval()));
    });
  }
  if (call.types.empty() || call.types.size() > 2) return nullptr;
  if (call.bound.return_type.id() == DOUBLE) return real_arithmetic(call, name);
  if (const auto type = ExactType::of(call.bound.return_type)) {
    return (call.types.size() == 1 ? exact_unary : exact_binary)(call, name, *type);
  }
  if (call.types.size() != 2 || (name != "+" && name != "-")) return nullptr;
  const LogicalTypeId left = call.types[0].id();
  const LogicalTypeId right = call.types[1].id();
  if ((left == TIMESTAMP || left == TIMESTAMP_TZ) && right == INTERVAL) {
    return shift_timestamp(call, name == "+" ? 1 : -1);
  }
  if (left != right || !has_even_days(call.context, call.types[0])) return nullptr;
  return native<2>(call, subtract_timestamps);
}

ExpressionPointer compile_cast(Call& call) {
  const duckdb::LogicalType& source = call.types[0];
  const duckdb::LogicalType& target = call.bound.return_type;
  const bool to_text = target == duckdb::LogicalType::VARCHAR;
  const bool to_double = target == duckdb::LogicalType::DOUBLE;
  if ((to_text && source.IsJSONType()) || (to_double && source.id() == LogicalTypeId::FLOAT)) {
    return call.inputs[0].take();
  }
  if (has_even_days(call.context, source) && has_even_days(call.context, target)) {
    return call.inputs[0].take();
  }
  const auto from = ExactType::of(source);
  if (!from) return nullptr;
  if (const auto to = ExactType::of(target)) {
    if (Rescaling::is_needless(*from, *to)) return call.inputs[0].take();
    return native<1>(call,
                     [rescaling = Rescaling(from->scale, *to)](Datum& result, const Datum& value) {
                       return rescaling.store(units_of(value), result);
                     });
  }
  if (to_double) {
    // Where both are exact as doubles, there is just one rounding.
    constexpr int64_t exact_bound = int64_t{1} << 53;
    constexpr int exact_places = 22;
    if (from->scale > exact_places) return nullptr;
    return native<1>(call, [unit = static_cast<double>(sql::power_of_ten(from->scale))](
                               Datum& result, const Datum& value) {
      const Int128 units = units_of(value);
      return units > -exact_bound && units < exact_bound &&
             put(result, static_cast<double>(static_cast<int64_t>(units)) / unit);
    });
  }
  if (!to_text || from->is_wide || !source.IsIntegral()) return nullptr;
  return native<1>(call, [](Datum& result, const Datum& value) {
    const fmt::format_int digits(value.integer());
    return put(result, std::string_view(digits.data(), digits.size()));
  });
}

}  // namespace weir::rows
