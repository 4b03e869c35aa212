#pragma once

#include <duckdb/common/types.hpp>
#include <string>
#include <string_view>

#include "dialect/json_tree.hpp"

namespace duckdb {
class ClientContext;
class DatabaseInstance;
class Value;
}  // namespace duckdb

/// A jsonb is JSON in the one spelling that PostgreSQL prints it in. Failures are raised.
namespace weir::sql {

/// What the parse tree calls to make a jsonb of a json.
constexpr const char* jsonb_function = "weir_jsonb";

/// Gives an instance PostgreSQL's functions of jsonb, and those of json that DuckDB lacks.
void install_jsonb(duckdb::DatabaseInstance& database);

/// DuckDB's JSON with a mark, which its comparisons of types overlook. So all that it can do with
/// JSON it can do with this.
[[nodiscard]] duckdb::LogicalType jsonb_type();
[[nodiscard]] bool is_jsonb(const duckdb::LogicalType& type);

/// Sorts the keys, keeps the last of those that repeat, and respells strings and numbers.
[[nodiscard]] std::string normalise_json(std::string_view text);

/// A struct's fields keep their order and JSON its spelling, until the tree is normalised.
[[nodiscard]] JsonTree to_json_tree(duckdb::ClientContext& context, const duckdb::Value& value);
/// What PostgreSQL's `to_jsonb` gives, or for a NULL, `null`.
[[nodiscard]] std::string to_jsonb(duckdb::ClientContext& context, const duckdb::Value& value);

}  // namespace weir::sql
