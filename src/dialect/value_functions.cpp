#include "dialect/value_functions.hpp"

#include <duckdb/execution/expression_executor_state.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/main/config.hpp>
#include <map>
#include <ranges>

#include "dialect/decimal.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "dialect/system_catalog.hpp"

namespace weir::sql {

void fill_values(duckdb::Vector& result, size_t count, bool is_constant,
                 const std::function<duckdb::Value(size_t row)>& value_at) {
  result.SetVectorType(duckdb::VectorType::FLAT_VECTOR);
  for (size_t row = 0; row < (is_constant ? 1 : count); ++row) result.SetValue(row, value_at(row));
  if (is_constant) result.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

duckdb::ScalarFunction by_row(const std::string& name,
                              duckdb::vector<duckdb::LogicalType> parameters,
                              const duckdb::LogicalType& type, RowFunction compute,
                              size_t strict_count) {
  duckdb::ScalarFunction function(
      name, std::move(parameters), type,
      [compute = std::move(compute), strict_count](
          duckdb::DataChunk& chunk, duckdb::ExpressionState& state, duckdb::Vector& result) {
        Values arguments;
        fill_values(result, chunk.size(), chunk.AllConstant(), [&](size_t row) {
          arguments.clear();
          double bytes = 0;
          for (const duckdb::Vector& column : chunk.data) {
            const duckdb::Value& value = arguments.emplace_back(column.GetValue(row));
            if (value.IsNull() && arguments.size() <= strict_count) return duckdb::Value();
            if (value.IsNull() || value.type().InternalType() != duckdb::PhysicalType::VARCHAR)
              continue;
            bytes += static_cast<double>(duckdb::StringValue::Get(value).size());
            check_value_size(state.GetContext(), bytes);
          }
          return compute(state.GetContext(), arguments);
        });
      });
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetStability(duckdb::FunctionStability::CONSISTENT_WITHIN_QUERY);
  return function;
}

void add_functions(const SystemCatalog& catalog, const std::vector<ValueFunction>& functions) {
  std::map<std::string, duckdb::ScalarFunctionSet> sets;
  for (const ValueFunction& given : functions) {
    duckdb::ScalarFunction function =
        by_row(given.name, given.parameters, given.type, given.compute, given.strict_count);
    function.varargs = given.rest;
    function.SetStability(duckdb::FunctionStability::CONSISTENT);
    function.SetFallible();
    sets.try_emplace(given.name, given.name).first->second.AddFunction(std::move(function));
  }
  for (auto& [name, set] : sets) catalog.add(duckdb::CreateScalarFunctionInfo(std::move(set)));
}

void add_macro(const SystemCatalog& catalog, const CatalogMacro& macro) {
  std::vector<std::string> names;
  for (const auto name : std::views::split(macro.parameters, ' ')) {
    names.emplace_back(name.begin(), name.end());
  }
  duckdb::DefaultMacro definition{"main", macro.name, {}, {}, macro.body};
  size_t required = 0;
  size_t optional = 0;
  for (std::string& name : names) {
    if (name.ends_with('?')) {
      name.pop_back();
      definition.named_parameters[optional++] = {name.c_str(), "NULL"};
    } else {
      definition.parameters[required++] = name.c_str();
    }
  }
  catalog.add(definition);
}

void add_dispatcher(const SystemCatalog& catalog, const std::string& name,
                    duckdb::function_bind_expression_t choose) {
  duckdb::ScalarFunction function(name, {duckdb::LogicalType::ANY}, duckdb::LogicalType::ANY,
                                  nullptr);
  function.varargs = duckdb::LogicalType::ANY;
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetBindExpressionCallback(choose);
  catalog.add(std::move(function));
}

duckdb::unique_ptr<duckdb::Expression> bind_call(duckdb::ClientContext& context,
                                                 const std::string& name, BoundArguments arguments,
                                                 bool is_operator) {
  duckdb::ErrorData error;
  auto bound = duckdb::FunctionBinder(context).BindScalarFunction(
      "main", name, std::move(arguments), error, is_operator);
  if (!bound) error.Throw();
  return bound;
}

duckdb::unique_ptr<duckdb::FunctionData> bind_same_scale(duckdb::ClientContext&,
                                                         duckdb::ScalarFunction& function,
                                                         BoundArguments& arguments) {
  uint8_t digits = 0;
  uint8_t scale = 0;
  arguments[0]->return_type.GetDecimalProperties(digits, scale);
  function.arguments[0] = duckdb::LogicalType::DECIMAL(max_decimal_digits, scale);
  function.SetReturnType(function.arguments[0]);
  return nullptr;
}

void check_value_size(duckdb::ClientContext& context, double bytes) {
  const size_t max_bytes = duckdb::DBConfig::GetConfig(context).options.maximum_memory / 4;
  if (bytes <= static_cast<double>(max_bytes)) return;
  raise(refuse(Condition::out_of_memory,
               "out of memory: a function would take {:.0f} bytes at once, and the limit is {}; "
               "ask for less, or raise --memory",
               bytes, max_bytes));
}

}  // namespace weir::sql
