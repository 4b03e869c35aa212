#include <atomic>
#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/function/aggregate_function.hpp>
#include <duckdb/parser/parsed_data/create_aggregate_function_info.hpp>
#include <duckdb/planner/expression/bound_cast_expression.hpp>

#include "dialect/arithmetic.hpp"
#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/kernels.hpp"
#include "dialect/system_catalog.hpp"

namespace weir::sql {
namespace {

using duckdb::AggregateFunction;
using duckdb::hugeint_t;
using duckdb::LogicalType;
using duckdb::LogicalTypeId;

/// DuckDB aligns aggregate states to eight bytes only.
struct [[gnu::packed, gnu::aligned(8)]] Total {
  Int128 sum;
  uint64_t count;
};

[[noreturn]] void overflow() {
  raise(refuse(Condition::numeric_value_out_of_range, "an aggregate is out of range; use float8"));
}

Int128 widen(int64_t value) { return value; }
Int128 widen(hugeint_t value) { return to_native(value); }

void add(Total& total, Int128 amount, uint64_t count) {
  Int128 sum = 0;
  if (__builtin_add_overflow(total.sum, amount, &sum)) overflow();
  total.sum = sum;
  total.count += count;
}

struct AverageScale final : duckdb::FunctionData {
  explicit AverageScale(int places) : added_places(places) {}

  [[nodiscard]] duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<AverageScale>(added_places);
  }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return added_places == other.Cast<AverageScale>().added_places;
  }

  int added_places;
};

/// The callbacks of a sum into a bigint, or of an average into a decimal, as DuckDB names them.
struct Totalling {
  static bool IgnoreNull() { return true; }

  template <typename State>
  static void Initialize(State& total) {
    total = {};
  }
  template <typename Input, typename State, typename>
  static void Operation(State& total, const Input& input, duckdb::AggregateUnaryInput&) {
    add(total, widen(input), 1);
  }
  template <typename Input, typename State, typename>
  static void ConstantOperation(State& total, const Input& input, duckdb::AggregateUnaryInput&,
                                duckdb::idx_t count) {
    Int128 amount = 0;
    if (__builtin_mul_overflow(widen(input), count, &amount)) overflow();
    add(total, amount, count);
  }
  template <typename State, typename>
  static void Combine(const State& source, State& target, duckdb::AggregateInputData&) {
    add(target, source.sum, source.count);
  }
  template <typename Output, typename State>
  static void Finalize(State& total, Output& output, duckdb::AggregateFinalizeData& data) {
    if (total.count == 0) {
      data.ReturnNull();
    } else if constexpr (std::is_same_v<Output, int64_t>) {
      output = static_cast<int64_t>(total.sum);
      if (output != total.sum) overflow();
    } else {
      const int places = data.input.bind_data->Cast<AverageScale>().added_places;
      const std::optional<Int128> mean = divide_rounded(total.sum, total.count, places);
      if (!mean) overflow();
      output = to_hugeint(*mean);
    }
  }
};

/// The names differ from `sum` and `avg` because the optimizer assumes DuckDB's types for those.
template <typename Input, typename Output>
AggregateFunction totalling(const LogicalType& input, const LogicalType& output) {
  auto function = AggregateFunction::UnaryAggregate<Total, Input, Output, Totalling>(input, output);
  function.name = output == LogicalType::BIGINT ? "integer_sum" : "exact_avg";
  function.SetOrderDependent(duckdb::AggregateOrderDependent::NOT_ORDER_DEPENDENT);
  return function;
}

duckdb::unique_ptr<duckdb::FunctionData> bind_average(
    duckdb::ClientContext&, AggregateFunction& function,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
  const LogicalType& type = arguments[0]->return_type;
  const bool is_decimal = type.id() == LogicalTypeId::DECIMAL;
  const int scale = is_decimal ? duckdb::DecimalType::GetScale(type) : 0;
  const int result_scale = std::max(scale, quotient_scale);
  const LogicalType result = LogicalType::DECIMAL(max_decimal_digits, result_scale);
  if (is_decimal ? type.InternalType() == duckdb::PhysicalType::INT128
                 : function.arguments[0] == LogicalType::HUGEINT) {
    function = totalling<hugeint_t, hugeint_t>(is_decimal ? type : LogicalType::HUGEINT, result);
  } else {
    function = totalling<int64_t, hugeint_t>(
        is_decimal ? LogicalType::DECIMAL(18, scale) : LogicalType::BIGINT, result);
  }
  return duckdb::make_uniq<AverageScale>(result_scale - scale);
}

/// DuckDB's binder of `median`. Binders are plain pointers and carry no state.
std::atomic<duckdb::bind_aggregate_function_t> builtin_median_binder;

duckdb::unique_ptr<duckdb::FunctionData> bind_median(
    duckdb::ClientContext& context, AggregateFunction& function,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& arguments) {
  if (arguments[0]->return_type.id() == LogicalTypeId::DECIMAL) {
    arguments[0] = duckdb::BoundCastExpression::AddCastToType(context, std::move(arguments[0]),
                                                              LogicalType::DOUBLE);
  }
  return builtin_median_binder.load()(context, function, arguments);
}

bool is_exact(const LogicalType& type) {
  return type.IsIntegral() || type.id() == LogicalTypeId::DECIMAL;
}

}  // namespace

void install_aggregates(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  const auto overloads = [&](const char* name) -> auto& {
    return catalog.entry<duckdb::AggregateFunctionCatalogEntry>(name).functions.functions;
  };

  duckdb::AggregateFunctionSet averages("exact_avg");
  for (const LogicalTypeId type :
       {LogicalTypeId::BIGINT, LogicalTypeId::HUGEINT, LogicalTypeId::DECIMAL}) {
    AggregateFunction average = totalling<int64_t, hugeint_t>(type, LogicalTypeId::DECIMAL);
    average.SetBindCallback(bind_average);
    averages.AddFunction(average);
  }
  for (const char* name : {"avg", "mean"}) {
    std::erase_if(overloads(name), [](auto& overload) { return is_exact(overload.arguments[0]); });
    std::ranges::copy(averages.functions, std::back_inserter(overloads(name)));
  }

  duckdb::AggregateFunctionSet sums("integer_sum");
  sums.AddFunction(totalling<int16_t, int64_t>(LogicalType::SMALLINT, LogicalType::BIGINT));
  sums.AddFunction(totalling<int32_t, int64_t>(LogicalType::INTEGER, LogicalType::BIGINT));
  for (AggregateFunction& overload : overloads("sum")) {
    for (const AggregateFunction& sum : sums.functions) {
      if (overload.arguments == sum.arguments) overload = sum;
    }
  }

  // DuckDB cuts a value between two decimals to their scale. PostgreSQL gives a double.
  std::erase_if(overloads("quantile_cont"), [](auto& overload) {
    return overload.arguments[0].id() == LogicalTypeId::DECIMAL;
  });
  builtin_median_binder = overloads("median").front().GetBindCallback();
  overloads("median").front().SetBindCallback(bind_median);

  // DuckDB copies plans by looking each function up again by its name.
  catalog.add(duckdb::CreateAggregateFunctionInfo(averages));
  catalog.add(duckdb::CreateAggregateFunctionInfo(sums));
}

}  // namespace weir::sql
