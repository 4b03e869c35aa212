#pragma once

#include <string>

namespace duckdb {
class ClientContext;
class Value;
}  // namespace duckdb

namespace weir::sql {

/// As PostgreSQL prints a value that is not NULL: a list as an array, and a struct as a row.
[[nodiscard]] std::string print(duckdb::ClientContext& context, const duckdb::Value& value);

}  // namespace weir::sql
