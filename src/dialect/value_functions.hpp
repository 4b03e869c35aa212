#pragma once

#include <duckdb/function/scalar_function.hpp>
#include <functional>
#include <string>
#include <vector>

#include "dialect/catalog_tables.hpp"

/// Short ways to define the functions that need not be as quick as a kernel.
namespace weir::sql {

class SystemCatalog;

using Values = std::vector<duckdb::Value>;
using RowFunction = std::function<duckdb::Value(duckdb::ClientContext&, const Values&)>;

/// Sets each row of `result`, or just one if `is_constant`.
void fill_values(duckdb::Vector& result, size_t count, bool is_constant,
                 const std::function<duckdb::Value(size_t row)>& value_at);

/// It gives NULL if any of its first `strict_count` arguments is, and may change between queries.
[[nodiscard]] duckdb::ScalarFunction by_row(const std::string& name,
                                            duckdb::vector<duckdb::LogicalType> parameters,
                                            const duckdb::LogicalType& type, RowFunction compute,
                                            size_t strict_count = 1);

struct ValueFunction {
  const char* name;
  duckdb::vector<duckdb::LogicalType> parameters;
  duckdb::LogicalType type;
  duckdb::Value (*compute)(duckdb::ClientContext&, const Values&);
  size_t strict_count = SIZE_MAX;
  /// Of any number of further parameters.
  duckdb::LogicalType rest = duckdb::LogicalTypeId::INVALID;
};

/// Their results depend on their arguments alone. Those with one name are its overloads.
void add_functions(const SystemCatalog& catalog, const std::vector<ValueFunction>& functions);
void add_macro(const SystemCatalog& catalog, const CatalogMacro& macro);

using BoundArguments = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

/// Adds a function that stands for whatever `choose` binds once the arguments' types are known.
void add_dispatcher(const SystemCatalog& catalog, const std::string& name,
                    duckdb::function_bind_expression_t choose);
/// Binds a call of a built-in function, and raises if there is none for these arguments.
[[nodiscard]] duckdb::unique_ptr<duckdb::Expression> bind_call(duckdb::ClientContext& context,
                                                               const std::string& name,
                                                               BoundArguments arguments,
                                                               bool is_operator = false);

/// The binder of a function that takes a numeric first, and gives one of the same scale.
duckdb::unique_ptr<duckdb::FunctionData> bind_same_scale(duckdb::ClientContext& context,
                                                         duckdb::ScalarFunction& function,
                                                         BoundArguments& arguments);

/// Raises unless the memory for queries has room for a value of this size, built outside DuckDB.
void check_value_size(duckdb::ClientContext& context, double bytes);

}  // namespace weir::sql
