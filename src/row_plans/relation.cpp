#include "row_plans/relation.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>

#include "dialect/duckdb_errors.hpp"
#include "row_plans/compile.hpp"
#include "sql_streams/keyed_table.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/stream_table.hpp"
#include "sql_streams/stream_target.hpp"

namespace weir::row_plans {
namespace {

Relation relation_of(const tables::TableHandle& table) {
  return {table->relation(), table->schema,          table->name,
          table->columns,    table->visible_count(), table};
}

Relation relation_of(Machine& machine, const sql_streams::StreamTable& table) {
  const sql_streams::TableShape& shape = table.shape();
  const streams::StreamHandle& stream = table.source().stream;
  machine.follow(stream);
  Relation relation{
      .id = {true, stream->id.value},
      .schema = table.schema.name,
      .name = table.name,
      .stream = stream,
      .is_inferred = shape.is_inferred(),
      .target = std::make_shared<sql::StreamTarget>(sql::or_raise(sql::target_of(table)))};
  const auto& pinned = machine.transaction().definitions()->inferred_columns;
  if (const auto found = pinned.find(stream->id); relation.is_inferred && found != pinned.end()) {
    for (const rows::Field& field : found->second) {
      const auto column =
          std::ranges::find(shape.columns, field.name, &sql_streams::StreamColumn::name);
      relation.columns.push_back({field});
      relation.keys.push_back(column != shape.columns.end() ? column->key : field.name);
    }
  } else {
    for (const sql_streams::StreamColumn& column : shape.columns) {
      relation.columns.push_back({{column.name, rows::Type::of(column.type)},
                                  column.is_required,
                                  column.default_expression.value_or("")});
      if (!column.former_keys.empty())
        relation.columns.back().lineage.origin = column.former_keys.front();
      relation.keys.push_back(column.key);
    }
  }
  relation.visible_count = relation.columns.size();
  return relation;
}

}  // namespace

Relation find_relation(Machine& machine, const std::string& schema, const std::string& name,
                       const Scope& scope) {
  Relation relation;
  with_catalog(machine, scope, [&](duckdb::ClientContext& context) {
    const duckdb::EntryLookupInfo lookup(duckdb::CatalogType::TABLE_ENTRY, name);
    const auto entry =
        duckdb::Catalog::GetEntry(context, schema.empty() ? "" : sql::database_name, schema, lookup,
                                  duckdb::OnEntryNotFound::RETURN_NULL);
    if (const auto* table = dynamic_cast<const sql_streams::KeyedTable*>(entry.get())) {
      relation = relation_of(table->table());
    } else if (const auto* stream = dynamic_cast<const sql_streams::StreamTable*>(entry.get())) {
      relation = relation_of(machine, *stream);
    } else if (entry) {
      sql::raise(sql::refuse(sql::Condition::wrong_object_type,
                             R"("{}" is not a table or a stream)", entry->name));
    } else {
      sql::raise(sql::refuse(sql::Condition::undefined_table,
                             R"(relation "{:.249}{}{:.249}" does not exist)", schema,
                             schema.empty() ? "" : ".", name));
    }
  });
  return relation;
}

Relation find_relation(Machine& machine, tables::RelationId id) {
  tables::Transaction& transaction = machine.transaction();
  if (!id.is_stream) {
    const auto& tables = transaction.definitions()->tables;
    if (const auto found = tables.find(tables::ObjectId(id.value)); found != tables.end()) {
      return relation_of(found->second);
    }
  } else if (const auto place =
                 sql_streams::TableNames(transaction.database().streams(), transaction.caller())
                     .place_of(static_cast<uint32_t>(id.value))) {
    Relation relation = find_relation(machine, place->first, place->second.table, Scope());
    if (relation.id == id) return relation;
  }
  sql::raise(sql::refuse(sql::Condition::undefined_table, "the {} with id {} has been dropped",
                         id.is_stream ? "stream" : "table", id.value));
}

}  // namespace weir::row_plans
