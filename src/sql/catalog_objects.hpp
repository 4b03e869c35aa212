#pragma once

#include <duckdb/common/types/value.hpp>
#include <span>

#include "sql/relations.hpp"

/// What PostgreSQL's catalog says of indexes, constraints, sequences, routines and triggers.
namespace weir::sql {

using CatalogRow = std::vector<duckdb::Value>;
using Heading = std::vector<std::pair<std::string, duckdb::LogicalType>>;

/// One of the lists of `weir_catalog`.
struct ObjectList {
  std::string_view name;
  Heading heading;
  std::generator<CatalogRow> (*rows)(const Relations&);
};
[[nodiscard]] std::span<const ObjectList> object_lists();

}  // namespace weir::sql
