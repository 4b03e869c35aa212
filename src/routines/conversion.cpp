#include "routines/conversion.hpp"

namespace weir::routines {

bool convert(row_plans::Machine& machine, row_plans::Formula& formula, const rows::Type& type,
             rows::Assignment kind) {
  const rows::Expression* before = formula.value.get();
  formula.value = rows::assign(machine.context(), std::move(formula.value), formula.type, type,
                               kind, std::exchange(formula.is_literal, false));
  const bool is_changed = formula.value.get() != before;
  // An integer that fits another width is still the same number.
  if (is_changed && !(formula.type.logical.IsIntegral() && type.logical.IsIntegral()))
    formula.cell = nullptr;
  formula.type = type;
  return is_changed;
}

bool may_convert(const rows::Type& from, const rows::Type& to) {
  using enum duckdb::LogicalTypeId;
  const duckdb::LogicalTypeId source = from.logical.id();
  const duckdb::LogicalTypeId target = to.logical.id();
  if (source == target || source == VARCHAR || target == VARCHAR || target == BLOB) return true;
  // As 1 is true, 60 is a minute, and 20240131 is a date.
  if (from.logical.IsNumeric())
    return target == BOOLEAN || target == INTERVAL || to.logical.IsTemporal();
  // An interval and a time of day are spelt alike.
  return (source == INTERVAL && target == TIME) || (source == TIME && target == INTERVAL);
}

}  // namespace weir::routines
