#pragma once

#include "lake/fields.hpp"

namespace duckdb {
struct LogicalType;
class Vector;
}  // namespace duckdb

namespace weir::lake {

/// How values of a SQL type are stored without loss. The ids are zero. An inferred integer has no
/// more than 38 digits.
[[nodiscard]] Field stored_as(std::string name, const duckdb::LogicalType& type, bool is_inferred);

/// The type in which DuckDB writes and reads the field.
[[nodiscard]] duckdb::LogicalType stored_type(const Field& field);

/// Turns a column's values into their stored type, or those of a file that knows the column into
/// its SQL type. Fields of structs go by name, and are NULL where `from` has none. `to` is empty,
/// and may come to share `from`'s memory. Throws as DuckDB does.
void convert(duckdb::Vector& from, duckdb::Vector& to, size_t rows);

/// Whether there is one at any depth. The vector has a stored type.
[[nodiscard]] bool has_negative_zero(duckdb::Vector& values, size_t rows);

}  // namespace weir::lake
