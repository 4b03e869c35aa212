#include "sql_streams/stream_table.hpp"

#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/storage/table_storage_info.hpp>

#include "sql_streams/scan.hpp"

namespace weir::sql_streams {
namespace {

/// Clients look a table up by name in one statement and use its id in the next. DuckDB's own ids
/// count up from zero.
constexpr uint64_t first_table_oid = uint64_t{1} << 30;

duckdb::TableColumn describe(size_t system_column) {
  const auto column = static_cast<SystemColumn>(system_column);
  return {std::string(name_of(column)), type_of(column)};
}

/// The constraint and the default are only shown. DuckDB's optimizer looks at neither, which is as
/// well, since a record that does not decode is a row of NULLs.
void add_column(duckdb::CreateTableInfo& info, const StreamColumn& column) {
  if (column.is_required) {
    info.constraints.push_back(duckdb::make_uniq<duckdb::NotNullConstraint>(
        duckdb::LogicalIndex(info.columns.LogicalColumnCount())));
  }
  duckdb::ColumnDefinition definition(column.name, column.type);
  if (column.default_expression) {
    definition.SetDefaultValue(
        std::move(duckdb::Parser::ParseExpressionList(*column.default_expression).front()));
  }
  info.columns.AddColumn(std::move(definition));
}

}  // namespace

void refuse_write() {
  throw duckdb::NotImplementedException("a stream can only be appended to, with INSERT or COPY");
}

duckdb::virtual_column_map_t hidden_columns(size_t count) {
  duckdb::virtual_column_map_t hidden{
      {duckdb::COLUMN_IDENTIFIER_EMPTY, {"", duckdb::LogicalType::BOOLEAN}}};
  for (size_t index = 0; index < count; ++index) {
    hidden.emplace(duckdb::VIRTUAL_COLUMN_START + index, describe(index));
  }
  return hidden;
}

std::unique_ptr<StreamTable> StreamTable::make(duckdb::ClientContext& context, Statement& statement,
                                               duckdb::SchemaCatalogEntry& parent,
                                               const NamedStream& named, const Horizon* horizon) {
  Source source = statement.source(context, named.stream);
  if (horizon != nullptr) source.cut = horizon->cut;
  TableShape shape =
      value_or_throw(context, shape_of(source, statement.registry(), statement.summaries()));
  if (const std::optional<Error>& damage = shape.inferred.damage) {
    statement.note("stream \"" + source.stream->name +
                   "\" may lack columns that only damaged records have: " + damage->message);
  }
  if (horizon != nullptr) source.ends = horizon->ends;
  return make(statement, parent, named, std::move(source), std::move(shape));
}

std::unique_ptr<StreamTable> StreamTable::make(Statement& statement,
                                               duckdb::SchemaCatalogEntry& parent,
                                               const NamedStream& named, Source source,
                                               TableShape shape) {
  duckdb::CreateTableInfo info(parent, named.table);
  for (const StreamColumn& column : shape.columns) add_column(info, column);
  if (shape.columns.empty()) {
    for (size_t index = 0; index < system_column_names.size(); ++index) {
      const duckdb::TableColumn column = describe(index);
      info.columns.AddColumn({column.name, column.type});
    }
  }
  return std::make_unique<StreamTable>(parent, info, statement, std::move(source),
                                       std::move(shape));
}

std::unique_ptr<StreamTable> StreamTable::make_name(Statement& statement,
                                                    duckdb::SchemaCatalogEntry& parent,
                                                    const NamedStream& named) {
  duckdb::CreateTableInfo info(parent, named.table);
  return std::make_unique<StreamTable>(parent, info, statement, Source{.stream = named.stream},
                                       TableShape());
}

StreamTable::StreamTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info,
                         Statement& statement, Source source, TableShape shape)
    : TableCatalogEntry(parent.catalog, parent, info),
      statement_(statement),
      source_(std::move(source)),
      shape_(std::move(shape)) {
  oid = first_table_oid + source_.stream->id.value;
}

std::optional<SystemColumn> StreamTable::system_column(duckdb::column_t id) const {
  if (id == duckdb::COLUMN_IDENTIFIER_EMPTY) return std::nullopt;
  if (duckdb::IsVirtualColumn(id))
    return static_cast<SystemColumn>(id - duckdb::VIRTUAL_COLUMN_START);
  if (shape_.columns.empty()) return static_cast<SystemColumn>(id);
  if (id == shape_.columns.size()) return SystemColumn::op;
  return std::nullopt;
}

StreamTable::Size StreamTable::size(const duckdb::ClientContext& context) const {
  const std::scoped_lock lock(size_mutex_);
  if (size_) return *size_;
  Size size;
  if (source_.streams == nullptr) return size;
  for (const streams::Holding& held : value_or_throw(context, source_.held())) {
    size.records += static_cast<uint64_t>(held.end - held.first);
    size.bytes += held.bytes;
  }
  return size_.emplace(size);
}

duckdb::TableFunction StreamTable::GetScanFunction(duckdb::ClientContext& /*context*/,
                                                   duckdb::unique_ptr<duckdb::FunctionData>& plan) {
  if (shape_.defect) throw duckdb::BinderException(*shape_.defect);
  plan = duckdb::make_uniq<ScanPlan>(*this, ScanPlan::Purpose::table);
  duckdb::TableFunction scan = scan_function();
  if (statement_.pinned == nullptr) take_filters(scan, *this);
  return scan;
}

duckdb::virtual_column_map_t StreamTable::GetVirtualColumns() const {
  return hidden_columns(reserved_names(shape_.is_change_feed).size());
}

duckdb::unique_ptr<duckdb::BaseStatistics> StreamTable::GetStatistics(
    duckdb::ClientContext& /*context*/, duckdb::column_t /*id*/) {
  return nullptr;
}

duckdb::TableStorageInfo StreamTable::GetStorageInfo(duckdb::ClientContext& context) {
  duckdb::TableStorageInfo info;
  info.cardinality = size(context).records;
  return info;
}

}  // namespace weir::sql_streams
