#include "sql_streams/pushed_filters.hpp"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/dynamic_filter.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>
#include <duckdb/planner/filter/in_filter.hpp>
#include <duckdb/planner/filter/optional_filter.hpp>

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.

template <typename T>
T bound_of(const Value& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return StringValue::Get(value);
  } else if constexpr (std::is_same_v<T, Value>) {
    return value;
  } else {
    const bool is_flag = value.type().InternalType() == PhysicalType::BOOL;
    return is_flag ? int64_t{BooleanValue::Get(value)} : BigIntValue::Get(value);
  }
}

template <typename T>
void narrow_by_comparison(Allowed<T>& allowed, const ConstantFilter& filter) {
  using enum ExpressionType;
  const ExpressionType how = filter.comparison_type;
  const T bound = bound_of<T>(filter.constant);
  if (how == COMPARE_EQUAL || how == COMPARE_GREATERTHAN || how == COMPARE_GREATERTHANOREQUALTO)
    allowed.least = std::max(allowed.least.value_or(bound), bound);
  if (how == COMPARE_EQUAL || how == COMPARE_LESSTHAN || how == COMPARE_LESSTHANOREQUALTO)
    allowed.greatest = std::min(allowed.greatest.value_or(bound), bound);
}

template <typename T>
void narrow_by_filter(Allowed<T>& allowed, const TableFilter& filter) {
  switch (filter.filter_type) {
    case TableFilterType::CONSTANT_COMPARISON:
      return narrow_by_comparison(allowed, filter.Cast<ConstantFilter>());
    case TableFilterType::CONJUNCTION_AND:
      for (const auto& part : filter.Cast<ConjunctionAndFilter>().child_filters)
        narrow_by_filter(allowed, *part);
      return;
    case TableFilterType::OPTIONAL_FILTER:
      if (const auto& child = filter.Cast<OptionalFilter>().child_filter)
        narrow_by_filter(allowed, *child);
      return;
    case TableFilterType::IN_FILTER:
      allowed.choices.emplace();
      for (const Value& value : filter.Cast<InFilter>().values)
        allowed.choices->insert(bound_of<T>(value));
      return;
    case TableFilterType::DYNAMIC_FILTER:
      if (const auto& data = filter.Cast<DynamicFilter>().filter_data; data && data->initialized) {
        const std::scoped_lock lock(data->lock);
        narrow_by_comparison(allowed, *data->filter);
      }
      return;
    case TableFilterType::EXPRESSION_FILTER:
      // A boolean column by itself.
      if (filter.Cast<ExpressionFilter>().expr->type == ExpressionType::BOUND_REF)
        allowed.least = bound_of<T>(Value::BOOLEAN(true));
      return;
    default:
      return;
  }
}

}  // namespace

void narrow(Allowed<Value>& allowed, const TableFilter& filter) {
  narrow_by_filter(allowed, filter);
}

PushedFilters::PushedFilters(ClientContext& context, const TableFunctionInitInput& input,
                             const duckdb::vector<LogicalType>& table_types)
    : context_(context), columns_(input.column_ids) {
  for (const column_t column : columns_) types_.push_back(table_types[column]);
  if (!input.filters) return;
  for (const auto& [place, filter] : input.filters->filters) {
    filters_.push_back({columns_[place], filter.get(),
                        filter->ToExpression(BoundReferenceExpression(types_[place], place))});
  }
}

PushedFilters::~PushedFilters() = default;

bool PushedFilters::wants(size_t column) const { return std::ranges::contains(columns_, column); }

template <typename T>
Allowed<T> PushedFilters::allowed(size_t column) const {
  Allowed<T> allowed;
  for (const Filter& filter : filters_) {
    if (filter.column == column) narrow_by_filter(allowed, *filter.pushed);
  }
  return allowed;
}

template Allowed<std::string> PushedFilters::allowed(size_t) const;
template Allowed<int64_t> PushedFilters::allowed(size_t) const;

std::vector<size_t> PushedFilters::matches(DataChunk& chunk, size_t width) const {
  std::vector<size_t> passed_counts(chunk.size());
  size_t filter_count = 0;
  for (const Filter& filter : filters_) {
    if (filter.column >= width) continue;
    ++filter_count;
    SelectionVector passed(chunk.size());
    const size_t count =
        ExpressionExecutor(context_, *filter.expression).SelectExpression(chunk, passed);
    for (size_t index = 0; index < count; ++index) ++passed_counts[passed.get_index(index)];
  }
  std::vector<size_t> rows;
  for (size_t row = 0; row < chunk.size(); ++row) {
    if (passed_counts[row] == filter_count) rows.push_back(row);
  }
  return rows;
}

}  // namespace weir::sql_streams
