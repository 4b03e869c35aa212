#include "view_plans/times.hpp"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "base/wall_clock.hpp"
#include "dialect/time_windows.hpp"

namespace weir::view_plans {
namespace {

using duckdb::BoundFunctionExpression;

constexpr int64_t day = duckdb::Interval::MICROS_PER_DAY;

bool is_time(const LogicalType& type) {
  return type == LogicalType::TIMESTAMP || type == LogicalType::TIMESTAMP_TZ;
}

std::optional<duckdb::Value> value_of(duckdb::ClientContext& context,
                                      const duckdb::Expression& expression) {
  duckdb::Value value;
  const bool is_known = expression.IsFoldable() &&
                        duckdb::ExpressionExecutor::TryEvaluateScalar(context, expression, value) &&
                        !value.IsNull();
  return is_known ? std::optional(value) : std::nullopt;
}

/// How far a day of the time zone may be from 24 hours.
int64_t slack_for(duckdb::ClientContext& context, const LogicalType& type) {
  duckdb::Value zone;
  const bool is_even = type != LogicalType::TIMESTAMP_TZ ||
                       (context.TryGetCurrentSetting("TimeZone", zone) && zone.ToString() == "UTC");
  return is_even ? 0 : day;
}

using Range = std::pair<int64_t, int64_t>;

std::optional<Range> range_of_truncation(duckdb::ClientContext& context,
                                         const BoundFunctionExpression& call) {
  constexpr std::pair<std::string_view, int64_t> units[] = {{"second", day / 86'400},
                                                            {"minute", day / 1'440},
                                                            {"hour", day / 24},
                                                            {"day", day},
                                                            {"week", 7 * day}};
  const std::string unit =
      value_of(context, *call.children[0]).value_or(duckdb::Value()).ToString();
  for (const auto& [name, length] : units) {
    if (unit == name)
      return Range(1 - length - (length >= day ? slack_for(context, call.return_type) : 0), 0);
  }
  return std::nullopt;
}

/// How far the result of a call is from its argument at `place`, which it sets.
std::optional<Range> range_of(duckdb::ClientContext& context, const BoundFunctionExpression& call,
                              size_t& place) {
  const std::string& name = call.function.name;
  if (call.children.size() < 2) return std::nullopt;
  place = name == "date_trunc" || name == "time_bucket" ||
                  (name == "+" && !is_time(call.children[0]->return_type))
              ? 1
              : 0;
  if (name == "date_trunc") return range_of_truncation(context, call);
  const duckdb::Expression& amount = place == 0 ? *call.children.back() : *call.children.front();
  const std::optional<int64_t> length = length_of(context, amount);
  if (!length) return std::nullopt;
  if (name == sql::window_start_function || name == sql::hop_starts_function)
    return Range(1 - *length, 0);
  if (name == "time_bucket" && call.children.size() == 2 && *length > 0)
    return Range(1 - *length - slack_for(context, call.return_type),
                 slack_for(context, call.return_type));
  if (name == sql::window_end_function) return Range(*length, *length);
  if (name != "+" && name != "-") return std::nullopt;
  const bool has_days = duckdb::IntervalValue::Get(value_of(context, amount).value()).days != 0;
  const int64_t slack = has_days ? slack_for(context, call.return_type) : 0;
  const int64_t shift = name == "+" ? *length : -*length;
  return Range(shift - slack, shift + slack);
}

bool replace_clock(duckdb::ClientContext& context, Expression& slot) {
  if (auto* const cast = dynamic_cast<duckdb::BoundCastExpression*>(slot.get())) {
    const auto is_ordered = [](const LogicalType& type) {
      return is_time(type) || type == LogicalType::DATE || type.IsNumeric();
    };
    return is_ordered(cast->return_type) && replace_clock(context, cast->child);
  }
  auto* const call = dynamic_cast<BoundFunctionExpression*>(slot.get());
  if (call == nullptr) return false;
  const std::string& name = call->function.name;
  auto& arguments = call->children;
  if (name == sql::clock_function) {
    slot =
        duckdb::make_uniq<duckdb::BoundReferenceExpression>("now()", LogicalType::TIMESTAMP_TZ, 0);
    return true;
  }
  if (name == "epoch" || name == "epoch_ms" || name == "epoch_us")
    return replace_clock(context, arguments[0]);
  if (arguments.size() != 2) return false;
  const size_t place = reads_clock(*arguments[0]) ? 0 : 1;
  const std::optional<duckdb::Value> other = value_of(context, *arguments[1 - place]);
  const bool rises = name == "+" || (name == "-" && place == 0) ||
                     (name == "date_trunc" && place == 1) ||
                     (name == "date_part" && other && other->ToString() == "epoch") ||
                     (name == "timezone" && place == 1);
  return rises && other && replace_clock(context, arguments[place]);
}

}  // namespace

std::optional<int64_t> length_of(duckdb::ClientContext& context,
                                 const duckdb::Expression& interval) {
  if (interval.return_type != LogicalType::INTERVAL) return std::nullopt;
  return value_of(context, interval).and_then([](const duckdb::Value& value) {
    return sql::fixed_length(duckdb::IntervalValue::Get(value));
  });
}

std::optional<Shift> shift_in(duckdb::ClientContext& context,
                              const duckdb::Expression& expression) {
  if (const std::optional<ColumnId> id = column_in(expression))
    return is_time(expression.return_type) ? std::optional(Shift{*id}) : std::nullopt;
  const auto* call = bound_as<BoundFunctionExpression>(expression);
  size_t place = 0;
  const std::optional<Range> range =
      call != nullptr ? range_of(context, *call, place) : std::nullopt;
  if (!range) return std::nullopt;
  std::optional<Shift> inner = shift_in(context, *call->children[place]);
  if (!inner) return std::nullopt;
  return Shift{inner->column, circuits::shifted(inner->least, range->first),
               circuits::shifted(inner->greatest, range->second)};
}

std::optional<Frontier> frontier_of(duckdb::ClientContext& context,
                                    const duckdb::Expression& expression, const Flow& flow) {
  return shift_in(context, expression).and_then([&](const Shift& shift) {
    return flow.column(shift.column).frontier.transform([&](const Frontier& frontier) {
      return frontier.plus(shift.least);
    });
  });
}

bool reads_clock(const duckdb::Expression& expression) {
  const auto* call = bound_as<BoundFunctionExpression>(expression);
  bool reads = call != nullptr && call->function.name == sql::clock_function;
  duckdb::ExpressionIterator::EnumerateChildren(
      expression, [&](const duckdb::Expression& child) { reads = reads || reads_clock(child); });
  return reads;
}

Expression as_clock_formula(duckdb::ClientContext& context, const duckdb::Expression& expression) {
  Expression formula = expression.Copy();
  return replace_clock(context, formula) ? std::move(formula) : nullptr;
}

int64_t clock_lead(duckdb::ClientContext& context, const LogicalType& type) {
  int64_t lead = 0;
  for (const int64_t time : {wall_microseconds(), wall_microseconds() + 182 * day}) {
    const duckdb::Value shown =
        duckdb::Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(time)).CastAs(context, type);
    lead = std::max(lead, shown.GetValueUnsafe<int64_t>() - time);
  }
  return lead;
}

}  // namespace weir::view_plans
