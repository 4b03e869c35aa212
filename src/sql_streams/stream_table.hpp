#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>

#include "sql_streams/statement.hpp"
#include "sql_streams/system_columns.hpp"

namespace weir::sql_streams {

[[noreturn]] void refuse_write();

/// A stream with the columns that it has at a statement's cut. The statement owns it.
class StreamTable final : public duckdb::TableCatalogEntry {
 public:
  /// Infers the columns, which reads whatever has not been summarised yet.
  static std::unique_ptr<StreamTable> make(duckdb::ClientContext& context, Statement& statement,
                                           duckdb::SchemaCatalogEntry& parent,
                                           const NamedStream& named);

  /// An entry without columns, which is only good for listing the stream's name.
  static std::unique_ptr<StreamTable> make_name(Statement& statement,
                                                duckdb::SchemaCatalogEntry& parent,
                                                const NamedStream& named);

  StreamTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info,
              Statement& statement, Source source, Inferred inferred);

  [[nodiscard]] Statement& statement() const { return statement_; }
  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] const Inferred& inferred() const { return inferred_; }
  /// Which system column has this id, if any does.
  [[nodiscard]] std::optional<SystemColumn> system_column(duckdb::column_t id) const;

  duckdb::TableFunction GetScanFunction(duckdb::ClientContext& context,
                                        duckdb::unique_ptr<duckdb::FunctionData>& plan) override;
  duckdb::virtual_column_map_t GetVirtualColumns() const override;
  duckdb::vector<duckdb::column_t> GetRowIdColumns() const override { refuse_write(); }
  duckdb::unique_ptr<duckdb::BaseStatistics> GetStatistics(duckdb::ClientContext& context,
                                                           duckdb::column_t id) override;
  duckdb::TableStorageInfo GetStorageInfo(duckdb::ClientContext& context) override;

 private:
  Statement& statement_;
  Source source_;
  Inferred inferred_;
};

}  // namespace weir::sql_streams
