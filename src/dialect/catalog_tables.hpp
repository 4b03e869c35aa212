#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

/// The SQL text of the catalog's tables and macros. They read the table function `weir_catalog`.
namespace weir::sql {

constexpr std::string_view catalog_schema = "pg_catalog";
constexpr std::string_view standard_schema = "information_schema";

struct CatalogTable {
  std::string_view schema;
  std::string_view name;
  /// PostgreSQL's, where that is fixed. Otherwise 0.
  uint32_t oid;
  /// A query; or for a table of things that Weir does not have, its columns as `name type, ...`.
  std::string_view text;

  [[nodiscard]] std::string query() const;
};

[[nodiscard]] std::span<const CatalogTable> catalog_tables();
/// Those among them that list indexes, constraints, sequences, routines and triggers.
[[nodiscard]] std::span<const CatalogTable> object_tables();

struct CatalogMacro {
  const char* name;
  /// Between spaces. One that ends in a question mark can be left out.
  std::string_view parameters;
  /// In DuckDB's dialect.
  const char* body;
};

[[nodiscard]] std::span<const CatalogMacro> catalog_macros();

}  // namespace weir::sql
