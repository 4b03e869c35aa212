#include "sql_streams/skipping.hpp"

#include <absl/strings/str_cat.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_between_expression.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_comparison_expression.hpp>
#include <duckdb/planner/expression/bound_conjunction_expression.hpp>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/operator/logical_get.hpp>

namespace weir::sql_streams {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::ExpressionType;

/// Values of a column in SQL's units, both ends included.
struct Range {
  int64_t least = INT64_MIN;
  int64_t greatest = INT64_MAX;

  friend Range operator&(Range left, Range right) {
    return {std::max(left.least, right.least), std::min(left.greatest, right.greatest)};
  }
  friend Range operator|(Range left, Range right) {
    return {std::min(left.least, right.least), std::max(left.greatest, right.greatest)};
  }
};

constexpr Range nothing{INT64_MAX, INT64_MIN};

/// Works out which values of one system column a filter can let through.
struct Analysis {
  duckdb::ClientContext& context;
  const StreamTable& table;
  const duckdb::LogicalGet& scan;
  SystemColumn column;

  [[nodiscard]] Range allowed_by(const Expression& filter) const {
    if (filter.GetExpressionClass() == ExpressionClass::BOUND_COMPARISON) {
      const auto& comparison = filter.Cast<duckdb::BoundComparisonExpression>();
      return compared(*comparison.left, filter.type, *comparison.right) &
             compared(*comparison.right, duckdb::FlipComparisonExpression(filter.type),
                      *comparison.left);
    }
    if (filter.GetExpressionClass() == ExpressionClass::BOUND_BETWEEN) {
      const auto& between = filter.Cast<duckdb::BoundBetweenExpression>();
      return compared(*between.input, between.LowerComparisonType(), *between.lower) &
             compared(*between.input, between.UpperComparisonType(), *between.upper);
    }
    if (filter.GetExpressionClass() == ExpressionClass::BOUND_CONJUNCTION) {
      const bool all = filter.type == ExpressionType::CONJUNCTION_AND;
      Range range = all ? Range{} : nothing;
      for (const auto& term : filter.Cast<duckdb::BoundConjunctionExpression>().children) {
        range = all ? range & allowed_by(*term) : range | allowed_by(*term);
      }
      return range;
    }
    if (filter.type == ExpressionType::COMPARE_IN) {
      const auto& operands = filter.Cast<duckdb::BoundOperatorExpression>().children;
      Range range = nothing;
      for (size_t index = 1; index < operands.size(); ++index) {
        range = range | compared(*operands[0], ExpressionType::COMPARE_EQUAL, *operands[index]);
      }
      return range;
    }
    return {};
  }

  [[nodiscard]] bool is_column(const Expression& expression) const {
    if (expression.GetExpressionClass() != ExpressionClass::BOUND_COLUMN_REF) return false;
    const auto& binding = expression.Cast<duckdb::BoundColumnRefExpression>().binding;
    return binding.table_index == scan.table_index &&
           table.system_column(scan.GetColumnIds()[binding.column_index].GetPrimaryIndex()) ==
               column;
  }

  [[nodiscard]] Range compared(const Expression& left, ExpressionType how,
                               const Expression& right) const {
    duckdb::Value constant;
    if (!is_column(left) || right.return_type != left.return_type || !right.IsFoldable() ||
        !duckdb::ExpressionExecutor::TryEvaluateScalar(context, right, constant) ||
        constant.IsNull()) {
      return {};
    }
    const int64_t value = column == SystemColumn::partition ? constant.GetValueUnsafe<int32_t>()
                                                            : constant.GetValueUnsafe<int64_t>();
    switch (how) {
      case ExpressionType::COMPARE_EQUAL:
        return {value, value};
      case ExpressionType::COMPARE_GREATERTHANOREQUALTO:
        return {.least = value};
      case ExpressionType::COMPARE_LESSTHANOREQUALTO:
        return {.greatest = value};
      case ExpressionType::COMPARE_GREATERTHAN:
        return value == INT64_MAX ? nothing : Range{.least = value + 1};
      case ExpressionType::COMPARE_LESSTHAN:
        return value == INT64_MIN ? nothing : Range{.greatest = value - 1};
      default:
        return {};
    }
  }
};

/// The timestamps that SQL shows as lying in a range of microseconds. Each infinity stands for all
/// the timestamps beyond the finite ones.
record::TimestampRange to_timestamps(Range range) {
  record::TimestampRange timestamps;
  if (range.least > duckdb::timestamp_t::ninfinity().value) {
    const int64_t least = range.least / 1000 + (range.least % 1000 > 0 ? 1 : 0);
    timestamps.least = Timestamp(least);
  }
  if (range.greatest < duckdb::timestamp_t::infinity().value) {
    const int64_t greatest = range.greatest / 1000 - (range.greatest % 1000 < 0 ? 1 : 0);
    timestamps.greatest = std::max(Timestamp(greatest), earliest_finite + -1);
  }
  return timestamps;
}

}  // namespace

bool ScanBounds::is_empty() const {
  return first_partition > last_partition || selection.offsets.first >= selection.offsets.end ||
         selection.timestamps.least > selection.timestamps.greatest;
}

std::string ScanBounds::describe() const {
  std::string text;
  const auto add = [&](const char* label, auto bound, auto unbounded) {
    if (bound != unbounded) absl::StrAppend(&text, text.empty() ? "" : "\n", label, bound.value);
  };
  const ScanBounds all;
  add("_partition>=", first_partition, all.first_partition);
  add("_partition<=", last_partition, all.last_partition);
  add("_offset>=", selection.offsets.first, all.selection.offsets.first);
  add("_offset<", selection.offsets.end, all.selection.offsets.end);
  add("ms>=", selection.timestamps.least, all.selection.timestamps.least);
  add("ms<=", selection.timestamps.greatest, all.selection.timestamps.greatest);
  return text;
}

void ScanBounds::narrow(SystemColumn column, int64_t least, int64_t greatest) {
  if (column == SystemColumn::partition) {
    const auto to_partition = [](int64_t value) {
      return PartitionId(static_cast<int32_t>(std::clamp<int64_t>(value, -1, INT32_MAX)));
    };
    first_partition = std::max(first_partition, to_partition(least));
    last_partition = std::min(last_partition, to_partition(greatest));
  } else if (column == SystemColumn::offset) {
    selection.offsets.first = std::max(selection.offsets.first, Offset(least));
    if (greatest < selection.offsets.end.value) selection.offsets.end = Offset(greatest + 1);
  } else {
    const record::TimestampRange timestamps = to_timestamps({least, greatest});
    selection.timestamps.least = std::max(selection.timestamps.least, timestamps.least);
    selection.timestamps.greatest = std::min(selection.timestamps.greatest, timestamps.greatest);
  }
}

void ScanBounds::narrow(duckdb::ClientContext& context, const StreamTable& table,
                        const duckdb::LogicalGet& scan, const Expression& filter) {
  for (const auto column :
       {SystemColumn::partition, SystemColumn::offset, SystemColumn::timestamp}) {
    const Range allowed = Analysis{context, table, scan, column}.allowed_by(filter);
    narrow(column, allowed.least, allowed.greatest);
  }
}

}  // namespace weir::sql_streams
