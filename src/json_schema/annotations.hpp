#pragma once

#include <duckdb/common/types.hpp>
#include <optional>

#include "base/bytes.hpp"

/// The keywords with which a declared stream's schema says what JSON Schema cannot.
namespace weir::json_schema {

/// A scalar's SQL type.
constexpr ByteView type_keyword = "weir.type";
/// The SQL type of a map's keys.
constexpr ByteView key_type_keyword = "weir.key_type";
/// The keys that a property had before.
constexpr ByteView former_keys_keyword = "weir.former_keys";
/// A property that old records may have, but that is no column now.
constexpr ByteView retired_keyword = "weir.retired";

/// The scalar type that DuckDB prints so, if a schema may name it.
[[nodiscard]] std::optional<duckdb::LogicalType> type_named(ByteView name);

/// Whether all that is accepted as the scalar `from` reads as `to`.
[[nodiscard]] bool widens(const duckdb::LogicalType& from, const duckdb::LogicalType& to);

}  // namespace weir::json_schema
