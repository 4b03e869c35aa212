#pragma once

#include <duckdb/common/types.hpp>
#include <string>
#include <string_view>

#include "dialect/json_tree.hpp"

namespace duckdb {
class ClientContext;
class Value;
}  // namespace duckdb

/// A jsonb is JSON in the one spelling that PostgreSQL prints it in. Failures are raised.
namespace weir::sql {

/// DuckDB's JSON with a mark, which its comparisons of types overlook. So all that it can do with
/// JSON it can do with this.
[[nodiscard]] duckdb::LogicalType jsonb_type();
[[nodiscard]] bool is_jsonb(const duckdb::LogicalType& type);

/// Sorts the keys, keeps the last of those that repeat, and respells strings and numbers.
[[nodiscard]] std::string normalise_json(std::string_view text);

/// The members of a struct stay in their order, until the tree is sorted.
[[nodiscard]] JsonTree to_json_tree(duckdb::ClientContext& context, const duckdb::Value& value);
/// What PostgreSQL's `to_jsonb` gives, or for a NULL, `null`.
[[nodiscard]] std::string to_jsonb(duckdb::ClientContext& context, const duckdb::Value& value);

}  // namespace weir::sql
