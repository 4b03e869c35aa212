#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>

#include "state/store.hpp"
#include "tables/definitions.hpp"

namespace weir::sql_streams {

class Statement;

/// A table or a window, for one statement, which owns the entry. Its columns are the visible ones.
class KeyedTable final : public duckdb::TableCatalogEntry {
 public:
  static std::unique_ptr<KeyedTable> make(Statement& statement, duckdb::SchemaCatalogEntry& parent,
                                          tables::TableHandle table);

  KeyedTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info,
             Statement& statement, tables::TableHandle table);

  /// The entry that a scan reads, or null if it is no scan of a table.
  [[nodiscard]] static const KeyedTable* scanned_by(const duckdb::FunctionData* bind_data);

  [[nodiscard]] const tables::TableHandle& table() const { return table_; }
  [[nodiscard]] Statement& statement() const { return statement_; }

  /// The id of the virtual column `_row`, which only a table with a hidden key has.
  [[nodiscard]] static duckdb::column_t hidden_key_id() { return duckdb::VIRTUAL_COLUMN_START; }
  /// The place among the table's columns. Absent for the empty column that `count(*)` reads.
  [[nodiscard]] std::optional<size_t> column_of(duckdb::column_t id) const;
  /// Roughly.
  [[nodiscard]] size_t row_count() const;

  duckdb::TableFunction GetScanFunction(duckdb::ClientContext& context,
                                        duckdb::unique_ptr<duckdb::FunctionData>& plan) override;
  duckdb::virtual_column_map_t GetVirtualColumns() const override;
  /// Those of the primary key, or the hidden key.
  duckdb::vector<duckdb::column_t> GetRowIdColumns() const override;
  duckdb::unique_ptr<duckdb::BaseStatistics> GetStatistics(duckdb::ClientContext& context,
                                                           duckdb::column_t id) override;
  duckdb::TableStorageInfo GetStorageInfo(duckdb::ClientContext& context) override;

 private:
  Statement& statement_;
  tables::TableHandle table_;
};

/// That of one of the table's spaces, in all its lanes.
[[nodiscard]] state::Store::Size size_of(const state::Store& store, const tables::Table& table,
                                         state::SpaceId space);
/// Its count of rows, and its bytes with those of its indexes and of a window's waiting rows.
[[nodiscard]] state::Store::Size total_size_of(const state::Store& store,
                                               const tables::Table& table);

}  // namespace weir::sql_streams
