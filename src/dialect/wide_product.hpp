#pragma once

#include <duckdb/function/scalar_function.hpp>

/// Products of numerics whose places, added up, would crowd out their whole digits.
namespace weir::sql {

/// It takes the two operands, and as constants the product's scale and whether it may be rounded.
constexpr const char* wide_product_function = "wide_product";

[[nodiscard]] duckdb::ScalarFunction wide_product();

/// For the binder of `*`. If the product is one of these, it changes both of its arguments.
[[nodiscard]] bool bind_as_wide_product(
    duckdb::ScalarFunction& function,
    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& operands);

/// For a formula that the user rounds: its products no longer fail where they cannot be exact.
void allow_rounding(duckdb::Expression& formula);

}  // namespace weir::sql
