#pragma once

#include <duckdb/common/types.hpp>
#include <string>
#include <string_view>

#include "dialect/failure.hpp"

namespace weir::rows {

/// The type of a column, a variable or a result.
struct Type {
  /// Reads any of PostgreSQL's spellings, or DuckDB's. The serial types are not types, and it
  /// refuses those of DuckDB's that have no stored form, such as ENUM, whose names `of` can give.
  [[nodiscard]] static sql::Outcome<Type> parse(std::string_view text);
  [[nodiscard]] static Type of(const duckdb::LogicalType& logical);

  duckdb::LogicalType logical;
  /// As PostgreSQL's `format_type` has it, as in `character varying(20)`, `numeric` or `jsonb`.
  /// `parse` gives the type back from it. It also says what assignment enforces.
  std::string name;

  friend bool operator==(const Type&, const Type&) = default;
};

struct Field {
  std::string name;
  Type type;
};

/// The type of conditions.
[[nodiscard]] const Type& boolean_type();

}  // namespace weir::rows
