#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>

#include "sql_streams/statement.hpp"
#include "sql_streams/system_columns.hpp"
#include "sql_streams/table_shape.hpp"

namespace weir::sql_streams {

[[noreturn]] void refuse_write();

/// The hidden columns of a scan: the first `count` system columns, and what `count(*)` reads.
[[nodiscard]] duckdb::virtual_column_map_t hidden_columns(size_t count);

/// A stream with the columns that it has at a statement's cut. The statement owns it.
class StreamTable final : public duckdb::TableCatalogEntry {
 public:
  /// See `shape_of`.
  static std::unique_ptr<StreamTable> make(duckdb::ClientContext& context, Statement& statement,
                                           duckdb::SchemaCatalogEntry& parent,
                                           const NamedStream& named,
                                           const Horizon* horizon = nullptr);

  static std::unique_ptr<StreamTable> make(Statement& statement, duckdb::SchemaCatalogEntry& parent,
                                           const NamedStream& named, Source source,
                                           TableShape shape);
  /// An entry without columns, which is only good for listing the stream's name.
  static std::unique_ptr<StreamTable> make_name(Statement& statement,
                                                duckdb::SchemaCatalogEntry& parent,
                                                const NamedStream& named);

  StreamTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info,
              Statement& statement, Source source, TableShape shape);

  [[nodiscard]] Statement& statement() const { return statement_; }
  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] const TableShape& shape() const { return shape_; }

  /// How much the stream holds.
  struct Size {
    /// An upper bound, since not every offset has a record.
    uint64_t records = 0;
    uint64_t bytes = 0;
  };
  /// The first call blocks.
  [[nodiscard]] Size size(const duckdb::ClientContext& context) const;

  /// Which system column has this id, if any does. They follow the stream's own columns in a
  /// scan that has more.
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
  TableShape shape_;
  mutable std::mutex size_mutex_;
  mutable std::optional<Size> size_;
};

}  // namespace weir::sql_streams
