#pragma once

#include <duckdb/function/table_function.hpp>

#include "circuits/operator.hpp"

/// The operators that keep nothing. Each is linear: it gives for a change what it gives for a row,
/// with the change's weight. Expressions read the input's columns by their places.
namespace weir::circuits {

/// Passes on all that it is pushed, at any port.
[[nodiscard]] Factory make_union();
[[nodiscard]] Factory make_projection(Heading input, Expressions expressions);
/// The conditions are tried in order.
[[nodiscard]] Factory make_filter(Expressions conditions);
/// Gives these rows in the first step.
[[nodiscard]] Factory make_constant(std::vector<rows::Row> rows);

/// Gives the first `width` columns with the elements of the other columns, which are lists, side by
/// side.
[[nodiscard]] Factory make_unnest(size_t width);

/// A function such as `generate_series`, whose arguments are the input's columns after `width`.
struct Generator {
  Heading input;
  size_t width = 0;
  duckdb::TableFunction function;
  std::shared_ptr<duckdb::FunctionData> bind_data;
  duckdb::vector<duckdb::ColumnIndex> columns;
  Types types;
};
[[nodiscard]] Factory make_generator(Generator generator);

}  // namespace weir::circuits
