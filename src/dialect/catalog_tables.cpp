#include "dialect/catalog_tables.hpp"

#include <fmt/format.h>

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
        10::oid relowner, 0::oid relam, 0::oid relfilenode, 0::oid reltablespace, 0 relpages,
        (-1)::real reltuples, 0 relallvisible, 0::oid reltoastrelid, false relhasindex,
        false relisshared, 'p'::"char" relpersistence, kind relkind, 0::int2 relchecks,
        false relhasrules, false relhastriggers, false relhassubclass, false relrowsecurity,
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
        ''::"char" attidentity, ''::"char" attgenerated, false attisdropped, true attislocal,
        0::int2 attinhcount, if(is_text, 100, 0)::oid attcollation, NULL::int2 attstattarget,
        NULL::text[] attacl, NULL::text[] attoptions, NULL::text[] attfdwoptions
      FROM weir_catalog('columns'))"},
    {catalog_schema, "pg_attrdef", 2604, R"(
      SELECT (hash(oid, place) >> 33)::oid AS oid, oid adrelid, place adnum, default_text adbin
      FROM weir_catalog('columns') WHERE has_defaults AND default_text IS NOT NULL)"},
    {catalog_schema, "pg_type", 1247, R"(
      SELECT oid, name typname, 11::oid typnamespace, 10::oid typowner, bytes typlen,
        bytes BETWEEN 1 AND 8 typbyval, 'b'::"char" typtype, category typcategory,
        oid IN (16, 25, 26, 701, 1184, 1186) typispreferred, true typisdefined,
        ','::"char" typdelim, 0::oid typrelid, element_oid typelem, array_oid typarray,
        routine || 'in' typinput, routine || 'out' typoutput, routine || 'recv' typreceive,
        routine || 'send' typsend, 'i'::"char" typalign,
        if(bytes < 0, 'x', 'p')::"char" typstorage, false typnotnull, 0::oid typbasetype,
        -1 typtypmod, 0 typndims, if(is_text, 100, 0)::oid typcollation, NULL::text typdefault,
        NULL::text[] typacl
      FROM (SELECT *, if(category = 'A', 'array_', name) routine FROM weir_catalog('types')))"},
    {catalog_schema, "pg_proc", 1255, R"(
      SELECT DISTINCT function_oid::oid AS oid, function_name proname, 11::oid pronamespace,
        10::oid proowner, 12::oid prolang, if(function_type = 'aggregate', 'a', 'f')::"char" prokind,
        false prosecdef, function_type = 'table' proretset, 0::oid prorettype,
        NULL::oid[] proargtypes, NULL::oid[] proallargtypes, NULL::"char"[] proargmodes,
        NULL::text[] proargnames, function_name prosrc, NULL::text[] proacl
      FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro'))"},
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
        NULL::text AS tablespace, false hasindexes, false hasrules, false hastriggers,
        false rowsecurity
      FROM weir_catalog('relations') WHERE kind = 'r')"},
    {catalog_schema, "pg_views", 0, R"(
      SELECT schema_name schemaname, name viewname, session_user viewowner,
        pg_get_viewdef(oid) definition
      FROM weir_catalog('relations') WHERE kind = 'v')"},
    {catalog_schema, "pg_timezone_names", 0, "SELECT * FROM pg_timezone_names()"},

    {catalog_schema, "weir_streams", 0, "SELECT * FROM weir_streams()"},
    {catalog_schema, "weir_partitions", 0, "SELECT * FROM weir_partitions()"},
    {catalog_schema, "weir_groups", 0, "SELECT * FROM weir_groups()"},
    {catalog_schema, "weir_parquet", 0, "SELECT * FROM weir_parquet()"},
    {catalog_schema, "weir_queries", 0, "SELECT * FROM weir_queries()"},
    {catalog_schema, "weir_triggers", 0, "SELECT * FROM weir_triggers()"},
    {catalog_schema, "weir_errors", 0, "SELECT * FROM weir_errors()"},

    {standard_schema, "schemata", 0, R"(
      SELECT 'weir' catalog_name, name schema_name, session_user schema_owner
      FROM weir_catalog('schemas'))"},
    {standard_schema, "tables", 0, R"(
      SELECT 'weir' table_catalog, schema_name table_schema, name table_name,
        if(kind = 'v', 'VIEW', 'BASE TABLE') table_type, NULL::text self_referencing_column_name,
        NULL::text reference_generation, if(kind = 'v', 'NO', 'YES') is_insertable_into,
        'NO' is_typed, NULL::text commit_action
      FROM weir_catalog('relations') WHERE NOT is_builtin)"},
    {standard_schema, "views", 0, R"(
      SELECT 'weir' table_catalog, schema_name table_schema, name table_name,
        pg_get_viewdef(oid) view_definition, 'NONE' check_option, 'NO' is_updatable,
        'NO' is_insertable_into
      FROM weir_catalog('relations') WHERE kind = 'v' AND NOT is_builtin)"},
    {standard_schema, "columns", 0, R"(
      SELECT 'weir' table_catalog, schema_name table_schema, name table_name, column_name,
        place::int ordinal_position, default_text column_default,
        if(is_required, 'NO', 'YES') is_nullable,
        if(is_array, 'ARRAY', format_type(type_oid, NULL)) data_type,
        NULL::int character_maximum_length, NULL::int character_octet_length,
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
        'weir' udt_catalog, 'pg_catalog' udt_schema, type_name udt_name, 'NO' is_identity,
        NULL::text identity_generation, 'NEVER' is_generated, NULL::text generation_expression,
        'NO' is_updatable
      FROM weir_catalog('columns') WHERE NOT is_builtin)"},

    {catalog_schema, "pg_am", 2601, R"(oid oid, amname text, amhandler text, amtype "char")"},
    {catalog_schema, "pg_auth_members", 1261,
     "oid oid, roleid oid, member oid, grantor oid, admin_option bool, inherit_option bool, "
     "set_option bool"},
    {catalog_schema, "pg_available_extensions", 0, "name text, default_version text, comment text"},
    {catalog_schema, "pg_constraint", 2606, R"(
      oid oid, conname text, connamespace oid, contype "char", condeferrable bool,
      condeferred bool, conenforced bool, convalidated bool, conrelid oid, contypid oid,
      conindid oid, conparentid oid, confrelid oid, confupdtype "char", confdeltype "char",
      confmatchtype "char", conislocal bool, coninhcount int2, connoinherit bool, conperiod bool,
      conkey int2[], confkey int2[], conbin text)"},
    {catalog_schema, "pg_depend", 2608, R"(
      classid oid, objid oid, objsubid int, refclassid oid, refobjid oid, refobjsubid int,
      deptype "char")"},
    {catalog_schema, "pg_description", 2609,
     "objoid oid, classoid oid, objsubid int, description text"},
    {catalog_schema, "pg_enum", 3501, "oid oid, enumtypid oid, enumsortorder real, enumlabel text"},
    {catalog_schema, "pg_extension", 3079,
     "oid oid, extname text, extowner oid, extnamespace oid, extrelocatable bool, extversion text"},
    {catalog_schema, "pg_foreign_server", 1417, "oid oid, srvname text, srvowner oid, srvfdw oid"},
    {catalog_schema, "pg_foreign_table", 3118, "ftrelid oid, ftserver oid, ftoptions text[]"},
    {catalog_schema, "pg_index", 2610, R"(
      indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool,
      indnullsnotdistinct bool, indisprimary bool, indisexclusion bool, indimmediate bool,
      indisclustered bool, indisvalid bool, indcheckxmin bool, indisready bool, indislive bool,
      indisreplident bool, indkey int2[], indcollation oid[], indclass oid[], indoption int2[],
      indexprs text, indpred text)"},
    {catalog_schema, "pg_indexes", 0,
     "schemaname text, tablename text, indexname text, tablespace text, indexdef text"},
    {catalog_schema, "pg_inherits", 2611,
     "inhrelid oid, inhparent oid, inhseqno int, inhdetachpending bool"},
    {catalog_schema, "pg_language", 2612, "oid oid, lanname text, lanowner oid, lanispl bool"},
    {catalog_schema, "pg_matviews", 0,
     "schemaname text, matviewname text, matviewowner text, tablespace text, hasindexes bool, "
     "ispopulated bool, definition text"},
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
    {catalog_schema, "pg_sequence", 2224,
     "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8, seqmax int8, seqmin int8, "
     "seqcache int8, seqcycle bool"},
    {catalog_schema, "pg_shdescription", 2396, "objoid oid, classoid oid, description text"},
    {catalog_schema, "pg_statistic_ext", 3381, R"(
      oid oid, stxrelid oid, stxname text, stxnamespace oid, stxstattarget int2,
      stxkind "char"[])"},
    {catalog_schema, "pg_trigger", 2620, R"(
      oid oid, tgrelid oid, tgparentid oid, tgname text, tgfoid oid, tgtype int2,
      tgenabled "char", tgisinternal bool, tgconstraint oid)"},

    {standard_schema, "constraint_column_usage", 0,
     "table_catalog text, table_schema text, table_name text, column_name text, "
     "constraint_catalog text, constraint_schema text, constraint_name text"},
    {standard_schema, "key_column_usage", 0,
     "constraint_catalog text, constraint_schema text, constraint_name text, table_catalog text, "
     "table_schema text, table_name text, column_name text, ordinal_position int, "
     "position_in_unique_constraint int"},
    {standard_schema, "referential_constraints", 0,
     "constraint_catalog text, constraint_schema text, constraint_name text, "
     "unique_constraint_catalog text, unique_constraint_schema text, unique_constraint_name text, "
     "match_option text, update_rule text, delete_rule text"},
    {standard_schema, "routines", 0,
     "specific_schema text, specific_name text, routine_catalog text, routine_schema text, "
     "routine_name text, routine_type text, data_type text, routine_definition text"},
    {standard_schema, "table_constraints", 0,
     "constraint_catalog text, constraint_schema text, constraint_name text, table_catalog text, "
     "table_schema text, table_name text, constraint_type text, is_deferrable text, "
     "initially_deferred text"},
};

constexpr CatalogMacro defined_macros[] = {
    {"pg_get_userbyid", "id", "session_user"},
    {"pg_encoding_to_char", "encoding", "if(encoding = 6, 'UTF8', '')"},
    {"pg_char_to_encoding", "encoding", "if(upper(encoding) = 'UTF8', 6, -1)"},
    {"getdatabaseencoding", "", "'UTF8'"},
    {"pg_get_expr", "tree relation pretty?", "tree::TEXT"},
    {"pg_get_viewdef", "id pretty?", "weir_view_text(id)"},
    {"pg_get_function_arguments", "id",
     "(SELECT lower(min(array_to_string(parameter_types, ', '))) FROM duckdb_functions() "
     "WHERE function_oid = id)"},
    {"pg_get_function_result", "id",
     "(SELECT lower(arg_min(return_type, array_to_string(parameter_types, ', '))) "
     "FROM duckdb_functions() WHERE function_oid = id)"},
    {"pg_is_in_recovery", "", "false"},
    {"pg_tablespace_location", "id", "''"},
    // Sizes are in weir_streams. psql leaves these blank.
    {"pg_table_size", "id", "NULL::BIGINT"},
    {"pg_relation_size", "id fork?", "NULL::BIGINT"},
    {"pg_total_relation_size", "id", "NULL::BIGINT"},
    {"pg_database_size", "id", "NULL::BIGINT"},
    // Each of these describes a kind of thing that Weir does not have.
    {"obj_description", "id catalog_name?", "NULL::TEXT"},
    {"col_description", "id place", "NULL::TEXT"},
    {"shobj_description", "id catalog_name", "NULL::TEXT"},
    {"pg_get_constraintdef", "id pretty?", "NULL::TEXT"},
    {"pg_get_indexdef", "id place? pretty?", "NULL::TEXT"},
    {"pg_get_partkeydef", "id", "NULL::TEXT"},
    {"pg_get_ruledef", "id pretty?", "NULL::TEXT"},
    {"pg_get_statisticsobjdef_columns", "id", "NULL::TEXT"},
    {"pg_get_triggerdef", "id pretty?", "NULL::TEXT"},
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

std::span<const CatalogTable> catalog_tables() { return defined_tables; }

std::span<const CatalogMacro> catalog_macros() { return defined_macros; }

}  // namespace weir::sql
