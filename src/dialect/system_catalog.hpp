#pragma once

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/catalog/catalog_transaction.hpp>
#include <duckdb/catalog/default/default_functions.hpp>
#include <duckdb/parser/parsed_data/create_scalar_function_info.hpp>

#include "base/result.hpp"

namespace weir::sql {

/// An instance's built-in functions, open to change until its first connection.
class SystemCatalog {
 public:
  explicit SystemCatalog(duckdb::DatabaseInstance& database)
      : transaction_(duckdb::CatalogTransaction::GetSystemTransaction(database)),
        schema_(duckdb::Catalog::GetSystemCatalog(database).GetSchema(transaction_, "main")) {}

  [[nodiscard]] duckdb::SchemaCatalogEntry& schema() const { return schema_; }

  template <typename Entry>
  [[nodiscard]] Entry& entry(const std::string& name) const {
    auto found = schema_.GetEntry(transaction_, Entry::Type, name);
    WEIR_ASSERT(found && found->type == Entry::Type);
    return found->template Cast<Entry>();
  }

  [[nodiscard]] duckdb::vector<duckdb::ScalarFunction>& overloads(const std::string& name) const {
    return entry<duckdb::ScalarFunctionCatalogEntry>(name).functions.functions;
  }

  void add(duckdb::CreateFunctionInfo&& function) const {
    function.internal = true;
    schema_.CreateFunction(transaction_, function);
  }
  void add(duckdb::ScalarFunction function) const {
    function.SetFallible();
    add(duckdb::CreateScalarFunctionInfo(std::move(function)));
  }
  void add(const duckdb::DefaultMacro& macro) const {
    add(std::move(*duckdb::DefaultFunctionGenerator::CreateInternalMacroInfo(macro)));
  }

 private:
  duckdb::CatalogTransaction transaction_;
  duckdb::SchemaCatalogEntry& schema_;
};

}  // namespace weir::sql
