#include "sql/pg_catalog.hpp"

#include <fmt/format.h>

#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/showref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>

#include "sql/syntax.hpp"
#include "sql/system_catalog.hpp"

namespace weir::sql {
namespace {

constexpr std::string_view catalog_schema = "pg_catalog";

constexpr duckdb::DefaultMacro macros[] = {
    // psql carries an id from one query to the next, and DuckDB's last for one statement.
    {"main", "weir_oid", {"space", "name"}, {}, "(hash(space || '/' || name) >> 11)::BIGINT"},
    {"main",
     "weir_type_oid",
     {"type"},
     {},
     "coalesce(MAP {'BOOLEAN': 16, 'BLOB': 17, 'BIGINT': 20, 'VARCHAR': 25, 'DOUBLE': 701, "
     "'DATE': 1082, 'TIME': 1083, 'TIMESTAMP': 1114, 'TIMESTAMP_NS': 1114, 'INTEGER': 23, "
     "'TIMESTAMP WITH TIME ZONE': 1184, 'TIME WITH TIME ZONE': 1266, 'UUID': 2950, '\"NULL\"': "
     "23}[type], "
     "if(regexp_full_match(type, 'U?HUGEINT|UBIGINT|DECIMAL[(0-9,)]*'), 1700, 114))"},
    {"main",
     "format_type",
     {"type", "modifier"},
     {},
     "MAP {16: 'boolean', 17: 'bytea', 20: 'bigint', 21: 'smallint', 23: 'integer', 25: 'text', "
     "114: 'json', 700: 'real', 701: 'double precision', 1082: 'date', 1186: 'interval', "
     "1083: 'time without time zone', 1114: 'timestamp without time zone', 1700: 'numeric', "
     "1184: 'timestamp with time zone', 1266: 'time with time zone', 2950: 'uuid'}[type::INT]"},
    {"main",
     "pg_table_is_visible",
     {"id"},
     {},
     "id IN (SELECT weir_oid(schema_name, table_name) FROM duckdb_tables() "
     "WHERE in_search_path(database_name, schema_name))"},
    {"main", "pg_get_userbyid", {"id"}, {}, "session_user"},
    {"main",
     "array_upper",
     {"list", "dimension"},
     {},
     "if(dimension = 1, nullif(len(list), 0), NULL)"},
    {"main", "pg_encoding_to_char", {"encoding"}, {}, "if(encoding = 6, 'UTF8', '')"},
    // Weir does not report sizes here, which psql then leaves blank.
    {"main", "pg_table_size", {"id"}, {}, "NULL::BIGINT"},
    // Streams have no defaults, partition tables, extended statistics or publications.
    {"main", "pg_get_expr", {"tree", "relation"}, {{"pretty", "false"}}, "tree"},
    {"main", "pg_partition_ancestors", {"id"}, {}, "unnest([]::BIGINT[])"},
    {"main", "pg_get_statisticsobjdef_columns", {"id"}, {}, "NULL::TEXT"},
    {"main", "pg_relation_is_publishable", {"id"}, {}, "false"},
};

struct CatalogTable {
  std::string_view name;
  std::string_view columns;
  /// The default is for a table of things that Weir does not have.
  std::string_view source = "WHERE false";
};

constexpr CatalogTable tables[] = {
    {"weir_streams", "*", "FROM weir_streams()"},
    {"weir_partitions", "*", "FROM weir_partitions()"},
    {"weir_groups", "*", "FROM weir_groups()"},
    {"pg_namespace",
     "weir_oid(schema_name, '') AS oid, schema_name nspname, 10 nspowner, NULL::TEXT[] nspacl",
     "FROM duckdb_schemas() WHERE database_name = 'weir'"},
    {"pg_class",
     "weir_oid(schema_name, table_name) AS oid, table_name relname, "
     "weir_oid(schema_name, '') relnamespace, 'r' relkind, 10 relowner, 0 relam, 0 reloftype, "
     "0 reltablespace, 0 reltoastrelid, 0 relchecks, 'p' relpersistence, 'd' relreplident, "
     "false relhasindex, false relhasrules, false relhastriggers, false relrowsecurity, "
     "false relforcerowsecurity, false relispartition, NULL::TEXT relpartbound, NULL::TEXT[] "
     "reloptions",
     "FROM duckdb_tables() WHERE database_name = 'weir'"},
    {"pg_attribute",
     "weir_oid(schema_name, table_name) attrelid, column_name attname, column_index attnum, "
     "weir_type_oid(data_type) atttypid, -1 atttypmod, NOT is_nullable attnotnull, "
     "false atthasdef, false attisdropped, 0 attcollation, '' attidentity, '' attgenerated, 'p' "
     "attstorage, '' attcompression, -1 attstattarget",
     "FROM duckdb_columns() WHERE database_name = 'weir'"},
    {"pg_database",
     "1 AS oid, 'weir' datname, 10 datdba, 6 AS encoding, 'c' datlocprovider, 'C' datcollate, "
     "'C' datctype, NULL::TEXT datlocale, NULL::TEXT daticulocale, NULL::TEXT daticurules, "
     "NULL::TEXT[] datacl, false datistemplate, true datallowconn",
     ""},
    {"pg_roles",
     "10 AS oid, session_user rolname, false rolsuper, true rolinherit, false rolcreaterole, "
     "false rolcreatedb, true rolcanlogin, -1 rolconnlimit, NULL::TIMESTAMPTZ rolvaliduntil, "
     "false rolreplication, false rolbypassrls",
     ""},
    {"pg_am", "0 AS oid, '' amname"},
    {"pg_collation", "0 AS oid, '' collname"},
    {"pg_inherits", "0 inhrelid, 0 inhparent, 0 inhseqno, false inhdetachpending"},
    {"pg_policy",
     "0 polrelid, '' polname, '' polcmd, false polpermissive, [0] polroles, '' polqual, "
     "'' polwithcheck"},
    {"pg_statistic_ext",
     "0 AS oid, 0 stxrelid, 0 stxnamespace, '' stxname, [''] stxkind, 0 stxstattarget"},
    {"pg_publication", "0 AS oid, '' pubname, false puballtables"},
    {"pg_publication_namespace", "0 pnpubid, 0 pnnspid"},
    {"pg_publication_rel", "0 prpubid, 0 prrelid, '' prqual, [0] prattrs"},
};

/// DuckDB's SHOW TABLES keeps to the search path, which would hide every stream with a dot.
constexpr const char* all_tables =
    "SELECT if(schema_name = 'public', '', schema_name || '.') || table_name AS name "
    "FROM duckdb_tables() WHERE database_name = 'weir' ORDER BY 1";

duckdb::unique_ptr<duckdb::SubqueryRef> subquery(const std::string& text) {
  duckdb::Parser parser;
  parser.ParseQuery(text);
  return duckdb::make_uniq<duckdb::SubqueryRef>(
      duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(
          std::move(parser.statements[0])));
}

/// An id stays an id. Looking names up is refused, but only if a row ever needs it.
ExpressionSlot registry_cast(ExpressionSlot operand, const std::string& type) {
  if (auto* constant = as<duckdb::ConstantExpression>(*operand)) {
    if (constant->value.DefaultTryCastAs(duckdb::LogicalType::BIGINT)) return operand;
  }
  return call("error", call("concat", text_constant("casts to " + type + " are not supported: "),
                            std::move(operand)));
}

}  // namespace

void install_catalog_functions(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  for (const duckdb::DefaultMacro& macro : macros) catalog.add(macro);
}

void expand_catalog_table(TableSlot& table) {
  if (table->type == duckdb::TableReferenceType::SHOW_REF &&
      to_lower(table->Cast<duckdb::ShowRef>().table_name) == "\"tables\"") {
    table = subquery(all_tables);
  }
  if (table->type != duckdb::TableReferenceType::BASE_TABLE) return;
  const auto& named = table->Cast<duckdb::BaseTableRef>();
  if (!named.catalog_name.empty()) return;
  if (!named.schema_name.empty() && to_lower(named.schema_name) != catalog_schema) return;
  const auto* found = std::ranges::find(tables, to_lower(named.table_name), &CatalogTable::name);
  if (found == std::end(tables)) return;

  auto definition = subquery(fmt::format("SELECT {} {}", found->columns, found->source));
  table->CopyProperties(*definition);
  if (definition->alias.empty()) definition->alias = found->name;
  definition->column_name_alias = named.column_name_alias;
  table = std::move(definition);
}

void adapt_catalog_reference(ExpressionSlot& expression) {
  if (auto* function = as<duckdb::FunctionExpression>(*expression)) {
    if (function->schema == catalog_schema) function->schema.clear();
  } else if (auto* collate = as<duckdb::CollateExpression>(*expression)) {
    if (collate->collation == "pg_catalog.default" || collate->collation == "default") {
      replace(expression, std::move(collate->child));
    }
  } else if (auto* cast = as<duckdb::CastExpression>(*expression)) {
    const duckdb::TypeExpression* type = written_type(*cast);
    if (type == nullptr) return;
    const std::string name = to_lower(type->GetTypeName());
    if (name == "regclass" || name == "regtype" || name == "regnamespace") {
      replace(expression, registry_cast(std::move(cast->child), name));
    }
  }
}

}  // namespace weir::sql
