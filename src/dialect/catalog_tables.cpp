#include "dialect/catalog_tables.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

// The one role has the id 10, pg_catalog has 11, and the default collation has 100.
constexpr CatalogTable defined_tables[] = {
    {catalog_schema, "pg_namespace", 2615, R"(
      SELECT oid, name nspname, 10::oid nspowner, NULL::text[] nspacl
      FROM weir_catalog('schemas'))"},
    {catalog_schema, "pg_class", 1259, R"(
      SELECT oid, name relname, schema_oid relnamespace, 0::oid reltype, 0::oid reloftype,
        10::oid relowner, if(kind = 'i', 403, 0)::oid relam, 0::oid relfilenode, 0::oid reltablespace, 0 relpages,
        (-1)::real reltuples, 0 relallvisible, 0::oid reltoastrelid, has_indexes relhasindex,
        false relisshared, 'p'::"char" relpersistence, kind relkind, check_count relchecks,
        false relhasrules, has_triggers relhastriggers, false relhassubclass, false relrowsecurity,
        false relforcerowsecurity, true relispopulated, 'd'::"char" relreplident,
        false relispartition, 0::oid relrewrite, NULL::text[] relacl, NULL::text[] reloptions,
        NULL::text relpartbound
      FROM weir_catalog('relations'))"},
    {catalog_schema, "pg_attribute", 1249, R"(
      SELECT oid attrelid, column_name attname, type_oid atttypid, type_bytes attlen,
        place attnum, modifier atttypmod, is_array::int2 attndims,
        type_bytes BETWEEN 1 AND 8 attbyval, 'i'::"char" attalign,
        if(type_bytes < 0, 'x', 'p')::"char" attstorage, ''::"char" attcompression,
        is_required attnotnull, default_text IS NOT NULL atthasdef, false atthasmissing,
        identity_kind attidentity, if(is_generated, 's', '')::"char" attgenerated, false attisdropped, true attislocal,
        0::int2 attinhcount, if(is_text, 100, 0)::oid attcollation, NULL::int2 attstattarget,
        NULL::text[] attacl, NULL::text[] attoptions, NULL::text[] attfdwoptions
      FROM weir_catalog('columns'))"},
    {catalog_schema, "pg_attrdef", 2604, R"(
      SELECT (hash(oid, place) >> 33)::oid AS oid, oid adrelid, place adnum, default_text adbin
      FROM weir_catalog('columns') WHERE has_defaults AND default_text IS NOT NULL)"},
    {catalog_schema, "pg_type", 1247, R"(
      SELECT oid, name typname, 11::oid typnamespace, 10::oid typowner, bytes typlen,
        bytes BETWEEN 1 AND 8 typbyval, if(category = 'P', 'p', 'b')::"char" typtype, category typcategory,
        oid IN (16, 25, 26, 701, 1184, 1186) typispreferred, true typisdefined,
        ','::"char" typdelim, 0::oid typrelid, element_oid typelem, array_oid typarray,
        routine || 'in' typinput, routine || 'out' typoutput, routine || 'recv' typreceive,
        routine || 'send' typsend, 'i'::"char" typalign,
        if(bytes < 0, 'x', 'p')::"char" typstorage, false typnotnull, 0::oid typbasetype,
        -1 typtypmod, 0 typndims, if(is_text, 100, 0)::oid typcollation, NULL::text typdefault,
        NULL::text[] typacl
      FROM (SELECT *, if(category = 'A', 'array_', name) routine FROM weir_catalog('types')))"},
    {catalog_schema, "pg_database", 1262, R"(
      SELECT 1::oid AS oid, 'weir' datname, 10::oid datdba, 6 AS encoding,
        'c'::"char" datlocprovider, false datistemplate, true datallowconn, -1 datconnlimit,
        1663::oid dattablespace, 'C' datcollate, 'C' datctype, NULL::text datlocale,
        NULL::text daticulocale, NULL::text daticurules, NULL::text[] datacl)"},
    {catalog_schema, "pg_tablespace", 1213, R"(
      SELECT 1663::oid AS oid, 'pg_default' spcname, 10::oid spcowner, NULL::text[] spcacl,
        NULL::text[] spcoptions)"},
    {catalog_schema, "pg_collation", 3456, R"(
      SELECT id::oid AS oid, collname, 11::oid collnamespace, 10::oid collowner,
        provider::"char" collprovider, true collisdeterministic, -1 collencoding, 'C' collcollate,
        'C' collctype, NULL::text colllocale, NULL::text collicurules, NULL::text collversion
      FROM (VALUES (100, 'default', 'd'), (950, 'C', 'c'), (951, 'POSIX', 'c'))
        known(id, collname, provider))"},
    {catalog_schema, "pg_roles", 0, R"(
      SELECT session_user rolname, false rolsuper, true rolinherit, false rolcreaterole,
        false rolcreatedb, true rolcanlogin, false rolreplication, -1 rolconnlimit,
        NULL::timestamptz rolvaliduntil, false rolbypassrls, NULL::text[] rolconfig,
        10::oid AS oid)"},
    {catalog_schema, "pg_user", 0, R"(
      SELECT rolname usename, oid usesysid, rolcreatedb usecreatedb, rolsuper usesuper,
        rolreplication userepl, rolbypassrls usebypassrls, rolvaliduntil valuntil,
        rolconfig useconfig
      FROM pg_roles)"},
    {catalog_schema, "pg_settings", 0, R"(
      SELECT name, current_setting(name) setting, NULL::text unit, NULL::text category,
        NULL::text short_desc, 'string' vartype,
        if(current_setting(name) = initial, 'default', 'session') AS source, initial boot_val,
        false pending_restart
      FROM weir_catalog('settings'))"},
    {catalog_schema, "pg_tables", 0, R"(
      SELECT schema_name schemaname, name tablename, session_user tableowner,
        NULL::text AS tablespace, has_indexes hasindexes, false hasrules, has_triggers hastriggers,
        false rowsecurity
      FROM weir_catalog('relations') WHERE kind = 'r')"},
    {catalog_schema, "pg_matviews", 0, R"(
      SELECT schema_name schemaname, name matviewname, session_user matviewowner,
        NULL::text AS tablespace, has_indexes hasindexes, true ispopulated,
        pg_get_viewdef(oid) definition
      FROM weir_catalog('relations') WHERE kind = 'm')"},
    {catalog_schema, "pg_views", 0, R"(
      SELECT schema_name schemaname, name viewname, session_user viewowner,
        pg_get_viewdef(oid) definition
      FROM weir_catalog('relations') WHERE kind = 'v')"},
    {catalog_schema, "pg_timezone_names", 0, "SELECT * FROM pg_timezone_names()"},

    {catalog_schema, "weir_streams", 0, "SELECT * FROM weir_streams()"},
    {catalog_schema, "weir_partitions", 0, "SELECT * FROM weir_partitions()"},
    {catalog_schema, "weir_tables", 0, "SELECT * FROM weir_tables()"},
    {catalog_schema, "weir_groups", 0, "SELECT * FROM weir_groups()"},
    {catalog_schema, "weir_parquet", 0, "SELECT * FROM weir_parquet()"},
    {catalog_schema, "weir_queries", 0, "SELECT * FROM weir_queries()"},
    {catalog_schema, "weir_triggers", 0, "SELECT * FROM weir_triggers()"},
    {catalog_schema, "weir_views", 0, "SELECT * FROM weir_views()"},
    {catalog_schema, "weir_errors", 0, "SELECT * FROM weir_errors()"},

    {standard_schema, "schemata", 0, R"(
      SELECT 'weir' catalog_name, name schema_name, session_user schema_owner
      FROM weir_catalog('schemas'))"},
    {standard_schema, "tables", 0, R"(
      SELECT 'weir' table_catalog, schema_name table_schema, name table_name,
        if(kind = 'r', 'BASE TABLE', 'VIEW') table_type, NULL::text self_referencing_column_name,
        NULL::text reference_generation, if(kind = 'v', 'NO', 'YES') is_insertable_into,
        'NO' is_typed, NULL::text commit_action
      FROM weir_catalog('relations') WHERE NOT is_builtin AND kind IN ('r', 'v', 'm'))"},
    {standard_schema, "views", 0, R"(
      SELECT 'weir' table_catalog, schema_name table_schema, name table_name,
        pg_get_viewdef(oid) view_definition, 'NONE' check_option, 'NO' is_updatable,
        'NO' is_insertable_into
      FROM weir_catalog('relations') WHERE kind = 'v' AND NOT is_builtin)"},
    {standard_schema, "columns", 0, R"(
      SELECT 'weir' table_catalog, schema_name table_schema, name table_name, column_name,
        place::int ordinal_position, if(is_generated, NULL, default_text) column_default,
        if(is_required, 'NO', 'YES') is_nullable,
        if(is_array, 'ARRAY', format_type(type_oid, NULL)) data_type,
        if(is_text AND NOT is_array, nullif(modifier, -1) - 4, NULL) character_maximum_length,
        NULL::int character_octet_length,
        CASE type_name WHEN 'int2' THEN 16 WHEN 'int4' THEN 32 WHEN 'int8' THEN 64
          WHEN 'float4' THEN 24 WHEN 'float8' THEN 53
          WHEN 'numeric' THEN (nullif(modifier, -1) - 4) >> 16 END numeric_precision,
        CASE WHEN type_name = 'numeric' THEN 10 WHEN type_name SIMILAR TO '(int|float)_' THEN 2
          END numeric_precision_radix,
        CASE WHEN type_name = 'numeric' THEN (nullif(modifier, -1) - 4) & 65535
          WHEN type_name LIKE 'int_' THEN 0 END numeric_scale,
        CASE WHEN type_name = 'date' THEN 0
          WHEN type_name LIKE 'time%' OR type_name = 'interval' THEN 6 END datetime_precision,
        NULL::text interval_type, NULL::int interval_precision, NULL::text character_set_name,
        NULL::text collation_name, NULL::text domain_schema, NULL::text domain_name,
        'weir' udt_catalog, 'pg_catalog' udt_schema, type_name udt_name,
        if(identity_kind = '', 'NO', 'YES') is_identity,
        CASE identity_kind WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END identity_generation,
        if(is_generated, 'ALWAYS', 'NEVER') is_generated,
        if(is_generated, default_text, NULL) generation_expression,
        if(is_keyed, 'YES', 'NO') is_updatable
      FROM weir_catalog('columns') WHERE NOT is_builtin AND kind IN ('r', 'v', 'm'))"},

    {catalog_schema, "pg_auth_members", 1261,
     "oid oid, roleid oid, member oid, grantor oid, admin_option bool, inherit_option bool, "
     "set_option bool"},
    {catalog_schema, "pg_available_extensions", 0, "name text, default_version text, comment text"},
    {catalog_schema, "pg_enum", 3501, "oid oid, enumtypid oid, enumsortorder real, enumlabel text"},
    {catalog_schema, "pg_extension", 3079,
     "oid oid, extname text, extowner oid, extnamespace oid, extrelocatable bool, extversion text"},
    {catalog_schema, "pg_foreign_server", 1417, "oid oid, srvname text, srvowner oid, srvfdw oid"},
    {catalog_schema, "pg_foreign_table", 3118, "ftrelid oid, ftserver oid, ftoptions text[]"},
    {catalog_schema, "pg_inherits", 2611,
     "inhrelid oid, inhparent oid, inhseqno int, inhdetachpending bool"},
    {catalog_schema, "pg_opclass", 2616,
     "oid oid, opcmethod oid, opcname text, opcnamespace oid, opcowner oid, opcfamily oid, "
     "opcintype oid, opcdefault bool, opckeytype oid"},
    {catalog_schema, "pg_partitioned_table", 3350,
     R"(partrelid oid, partstrat "char", partnatts int2, partattrs int2[])"},
    {catalog_schema, "pg_policy", 3256, R"(
      oid oid, polname text, polrelid oid, polcmd "char", polpermissive bool, polroles oid[],
      polqual text, polwithcheck text)"},
    {catalog_schema, "pg_publication", 6104, "oid oid, pubname text, puballtables bool"},
    {catalog_schema, "pg_publication_namespace", 6237, "oid oid, pnpubid oid, pnnspid oid"},
    {catalog_schema, "pg_publication_rel", 6106,
     "oid oid, prpubid oid, prrelid oid, prqual text, prattrs int2[]"},
    {catalog_schema, "pg_range", 3541,
     "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid, rngsubopc oid"},
    {catalog_schema, "pg_rewrite", 2618, R"(
      oid oid, rulename text, ev_class oid, ev_type "char", ev_enabled "char", is_instead bool)"},
    {catalog_schema, "pg_shdescription", 2396, "objoid oid, classoid oid, description text"},
    {catalog_schema, "pg_statistic_ext", 3381, R"(
      oid oid, stxrelid oid, stxname text, stxnamespace oid, stxstattarget int2,
      stxkind "char"[])"},
};

constexpr CatalogMacro defined_macros[] = {
    {"pg_get_userbyid", "id", "session_user"},
    {"pg_encoding_to_char", "encoding", "if(encoding = 6, 'UTF8', '')"},
    {"pg_char_to_encoding", "encoding", "if(upper(encoding) = 'UTF8', 6, -1)"},
    {"getdatabaseencoding", "", "'UTF8'"},
    {"pg_get_expr", "tree relation pretty?", "tree::TEXT"},
    {"pg_get_viewdef", "id pretty?", "weir_view_text(id)"},
    {"pg_get_constraintdef", "id pretty?",
     "weir_describe(id, if(pretty, 'brief', 'definition'), 0)"},
    {"pg_get_triggerdef", "id pretty?", "weir_describe(id, if(pretty, 'brief', 'definition'), 0)"},
    {"pg_get_indexdef", "id place? pretty?",
     "weir_describe(id, if(place > 0, 'part', if(pretty, 'brief', 'definition')), place)"},
    {"pg_get_functiondef", "id", "weir_describe(id, 'definition', 0)"},
    {"pg_get_function_sqlbody", "id", "NULL::TEXT"},
    {"pg_get_function_identity_arguments", "id",
     "coalesce(weir_describe(id, 'identity', 0), pg_get_function_arguments(id))"},
    {"pg_get_function_arguments", "id",
     "coalesce(weir_describe(id, 'arguments', 0), "
     "(SELECT lower(min(array_to_string(parameter_types, ', '))) FROM duckdb_functions() "
     "WHERE function_oid = id))"},
    {"pg_get_function_result", "id",
     "coalesce(weir_describe(id, 'result', 0), "
     "(SELECT lower(arg_min(return_type, array_to_string(parameter_types, ', '))) "
     "FROM duckdb_functions() WHERE function_oid = id))"},
    {"obj_description", "id catalog_name?", "weir_describe(id, 'comment', 0)"},
    {"col_description", "id place", "weir_describe(id, 'comment', place)"},
    // Only tables have them: the sizes of streams are in weir_streams.
    {"pg_table_size", "id", "weir_size(id, false)"},
    {"pg_relation_size", "id fork?", "weir_size(id, false)"},
    {"pg_total_relation_size", "id", "weir_size(id, true)"},
    {"weir_action_letter", "action",
     "CASE action WHEN 'NO ACTION' THEN 'a' WHEN 'RESTRICT' THEN 'r' WHEN 'CASCADE' THEN 'c' "
     "WHEN 'SET NULL' THEN 'n' WHEN 'SET DEFAULT' THEN 'd' ELSE ' ' END"},
    {"weir_standard_type", "id",
     "if(format_type(id, NULL) LIKE '%[]', 'ARRAY', format_type(id, NULL))"},
    {"weir_vector", "numbers", "regexp_extract_all(numbers::TEXT, '[0-9]+')::BIGINT[]"},
    // The catalog has built-in functions by name, and all of them are in its own schema.
    {"weir_regproc", "given",
     "coalesce(weir_describe(try_cast(given::TEXT AS BIGINT), 'name', 0), "
     "replace(given::TEXT, 'pg_catalog.', ''))"},
    {"pg_is_in_recovery", "", "false"},
    {"pg_tablespace_location", "id", "''"},
    {"pg_database_size", "id", "NULL::BIGINT"},
    // Each of these describes a kind of thing that Weir does not have.
    {"shobj_description", "id catalog_name", "NULL::TEXT"},
    {"pg_get_partkeydef", "id", "NULL::TEXT"},
    {"pg_get_ruledef", "id pretty?", "NULL::TEXT"},
    {"pg_get_statisticsobjdef_columns", "id", "NULL::TEXT"},
    {"pg_indexam_has_property", "id property", "NULL::BOOLEAN"},
    {"pg_partition_ancestors", "id", "unnest([]::BIGINT[])"},
    {"pg_relation_is_publishable", "id", "false"},

    {"_pg_expandarray", "list",
     "unnest(list_transform(list, lambda item, place: {x: item, n: place::INT}))"},
    {"parse_ident", "qualified is_strict?",
     R"(list_transform(regexp_extract_all(qualified, '"(?:[^"]|"")+"|[^.\s"]+'), lambda part:
          if(part[1] = '"', replace(part[2:-2], '""', '"'), lower(part))))"},
    {"quote_literal", "item",
     R"(if(contains(item::TEXT, '\'), 'E', '') || '''' ||
          replace(replace(item::TEXT, '\', '\\'), '''', '''''') || '''')"},
    {"quote_nullable", "item", "coalesce(quote_literal(item), 'NULL')"},
    {"set_config", "setting wanted is_local",
     "if(current_setting(setting) = wanted, wanted::TEXT, "
     "error('changing a setting with set_config is not supported; use SET'))"},
};

}  // namespace

std::string CatalogTable::query() const {
  Lexer lexer(text);
  Token name = lexer.next();
  if (name.is("select")) return std::string(text);
  std::string columns;
  for (; name.kind != Token::Kind::end; name = lexer.next()) {
    columns += "NULL::";
    for (Token type = lexer.next(); !type.is(",") && !type.is(""); type = lexer.next()) {
      columns += type.text;
    }
    columns += fmt::format(" AS {}, ", name.text);
  }
  return fmt::format("SELECT {} WHERE false", columns);
}

std::span<const CatalogTable> catalog_tables() {
  static const std::vector<CatalogTable> all = [] {
    std::vector<CatalogTable> tables(std::begin(defined_tables), std::end(defined_tables));
    std::ranges::copy(object_tables(), std::back_inserter(tables));
    return tables;
  }();
  return all;
}

std::span<const CatalogMacro> catalog_macros() { return defined_macros; }

}  // namespace weir::sql
