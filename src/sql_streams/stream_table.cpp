#include "sql_streams/stream_table.hpp"

#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/storage/table_storage_info.hpp>

#include "sql_streams/scan.hpp"

namespace weir::sql_streams {
namespace {

/// Clients look a table up by name in one statement and use its id in the next. DuckDB's own ids
/// count up from zero.
constexpr uint64_t first_table_oid = uint64_t{1} << 30;

duckdb::TableColumn describe(size_t system_column) {
  return {std::string(system_column_names[system_column]),
          type_of(static_cast<SystemColumn>(system_column))};
}

}  // namespace

void refuse_write() {
  throw duckdb::NotImplementedException(
      "streams are read-only in SQL; create and write them with a Kafka client or `weir produce`");
}

std::unique_ptr<StreamTable> StreamTable::make(duckdb::ClientContext& context, Statement& statement,
                                               duckdb::SchemaCatalogEntry& parent,
                                               const NamedStream& named) {
  Source source = statement.source(context, named.stream);
  Inferred inferred = value_or_throw(context, statement.summaries().infer(source));
  const schema::Schema& values = *inferred.schema;
  duckdb::CreateTableInfo info(parent, named.table);
  for (size_t index = 0; index < values.column_count(); ++index) {
    info.columns.AddColumn({values.column_name(index), values.column_type(index)});
  }
  if (values.column_count() == 0) {
    for (size_t index = 0; index < system_column_names.size(); ++index) {
      const duckdb::TableColumn column = describe(index);
      info.columns.AddColumn({column.name, column.type});
    }
  }
  return std::make_unique<StreamTable>(parent, info, statement, std::move(source),
                                       std::move(inferred));
}

std::unique_ptr<StreamTable> StreamTable::make_name(Statement& statement,
                                                    duckdb::SchemaCatalogEntry& parent,
                                                    const NamedStream& named) {
  duckdb::CreateTableInfo info(parent, named.table);
  return std::make_unique<StreamTable>(parent, info, statement, Source{.stream = named.stream},
                                       Inferred());
}

StreamTable::StreamTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info,
                         Statement& statement, Source source, Inferred inferred)
    : TableCatalogEntry(parent.catalog, parent, info),
      statement_(statement),
      source_(std::move(source)),
      inferred_(std::move(inferred)) {
  oid = first_table_oid + source_.stream->id.value;
}

std::optional<SystemColumn> StreamTable::system_column(duckdb::column_t id) const {
  if (id == duckdb::COLUMN_IDENTIFIER_EMPTY) return std::nullopt;
  if (duckdb::IsVirtualColumn(id))
    return static_cast<SystemColumn>(id - duckdb::VIRTUAL_COLUMN_START);
  if (inferred_.schema->column_count() == 0) return static_cast<SystemColumn>(id);
  return std::nullopt;
}

duckdb::TableFunction StreamTable::GetScanFunction(duckdb::ClientContext& /*context*/,
                                                   duckdb::unique_ptr<duckdb::FunctionData>& plan) {
  plan = plan_scan(*this);
  return scan_function();
}

duckdb::virtual_column_map_t StreamTable::GetVirtualColumns() const {
  // The empty column is what `count(*)` reads.
  duckdb::virtual_column_map_t hidden{
      {duckdb::COLUMN_IDENTIFIER_EMPTY, {"", duckdb::LogicalType::BOOLEAN}}};
  for (size_t index = 0; index < system_column_names.size(); ++index) {
    hidden.emplace(duckdb::VIRTUAL_COLUMN_START + index, describe(index));
  }
  return hidden;
}

duckdb::unique_ptr<duckdb::BaseStatistics> StreamTable::GetStatistics(
    duckdb::ClientContext& /*context*/, duckdb::column_t /*id*/) {
  return nullptr;
}

duckdb::TableStorageInfo StreamTable::GetStorageInfo(duckdb::ClientContext& /*context*/) {
  duckdb::TableStorageInfo info;
  info.cardinality = inferred_.estimated_rows;
  return info;
}

}  // namespace weir::sql_streams
