#include "dialect/catalog_tables.hpp"

namespace weir::sql {
namespace {

// A vector, such as `indkey`, is text with spaces between its numbers, as clients expect.
constexpr CatalogTable tables_of_objects[] = {
    {catalog_schema, "pg_am", 2601, R"(
      SELECT 403::oid AS oid, 'btree' amname, 'bthandler' amhandler, 'i'::"char" amtype)"},
    {catalog_schema, "pg_index", 2610, R"(
      SELECT oid::oid indexrelid, table_oid::oid indrelid, part_count::int2 indnatts,
        part_count::int2 indnkeyatts, is_unique indisunique, are_nulls_equal indnullsnotdistinct,
        is_primary indisprimary, false indisexclusion, true indimmediate, false indisclustered,
        true indisvalid, false indcheckxmin, true indisready, true indislive, false indisreplident,
        places indkey, zeros indcollation, zeros indclass, orders indoption, expressions indexprs,
        predicate indpred
      FROM weir_catalog('indexes'))"},
    {catalog_schema, "pg_indexes", 0, R"(
      SELECT schema_name schemaname, table_name tablename, name indexname, NULL::text AS tablespace,
        pg_get_indexdef(oid) indexdef
      FROM weir_catalog('indexes'))"},
    {catalog_schema, "pg_constraint", 2606, R"(
      SELECT oid::oid AS oid, name conname, schema_oid::oid connamespace, kind::"char" contype,
        false condeferrable, false condeferred, true conenforced, true convalidated,
        table_oid::oid conrelid, 0::oid contypid, index_oid::oid conindid, 0::oid conparentid,
        parent_oid::oid confrelid, weir_action_letter(on_update)::"char" confupdtype,
        weir_action_letter(on_delete)::"char" confdeltype,
        if(kind = 'f', 's', ' ')::"char" confmatchtype, true conislocal, 0::int2 coninhcount,
        kind <> 'c' connoinherit, false conperiod, places::int2[] conkey,
        parent_places::int2[] confkey, expression conbin
      FROM weir_catalog('constraints'))"},
    {catalog_schema, "pg_sequence", 2224, R"(
      SELECT oid::oid seqrelid, type_oid::oid seqtypid, first_value seqstart, step seqincrement,
        greatest_value seqmax, least_value seqmin, 1::int8 seqcache, cycles seqcycle
      FROM weir_catalog('sequences'))"},
    {catalog_schema, "pg_sequences", 0, R"(
      SELECT schema_name schemaname, name sequencename, session_user sequenceowner,
        format_type(type_oid, NULL) data_type, first_value start_value, least_value min_value,
        greatest_value max_value, step increment_by, cycles AS cycle, 1::int8 cache_size, last_value
      FROM weir_catalog('sequences'))"},
    {catalog_schema, "pg_depend", 2608, R"(
      SELECT 1259::oid classid, oid::oid objid, 0 objsubid, 1259::oid refclassid,
        owner_oid::oid refobjid, owner_place::int refobjsubid,
        if(is_identity, 'i', 'a')::"char" deptype
      FROM weir_catalog('sequences') WHERE owner_oid IS NOT NULL)"},
    {catalog_schema, "pg_language", 2612, R"(
      SELECT id::oid AS oid, lanname, 10::oid lanowner, lanname = 'plpgsql' lanispl
      FROM (VALUES (12, 'internal'), (14, 'sql'), (13001, 'plpgsql')) known(id, lanname))"},
    {catalog_schema, "pg_proc", 1255, R"(
      SELECT oid::oid AS oid, name proname, schema_oid::oid pronamespace, 10::oid proowner,
        if(schema_oid = 11, 12, if(is_sql, 14, 13001))::oid prolang, 0::oid provariadic,
        kind::"char" prokind, false prosecdef, false proleakproof,
        coalesce(is_strict, false) proisstrict, coalesce(returns_set, false) proretset,
        coalesce(volatility, 'v')::"char" provolatile, 'u'::"char" proparallel,
        input_count::int2 pronargs, default_count::int2 pronargdefaults, result_oid::oid prorettype,
        input_types proargtypes, all_types::oid[] proallargtypes, modes::"char"[] proargmodes,
        parameter_names proargnames, body prosrc, NULL::text probin, NULL::text prosqlbody,
        NULL::text[] proconfig, NULL::text[] proacl
      FROM (SELECT * FROM weir_catalog('routines') UNION ALL BY NAME
        SELECT DISTINCT function_oid AS oid, function_name AS name, 11 schema_oid,
          if(function_type = 'aggregate', 'a', 'f') kind, 0 result_oid, function_name body
        FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro')))"},
    {catalog_schema, "pg_trigger", 2620, R"(
      SELECT oid::oid AS oid, source_oid::oid tgrelid, 0::oid tgparentid, name tgname,
        function_oid::oid tgfoid, type_bits::int2 tgtype, if(is_paused, 'D', 'O')::"char" tgenabled,
        false tgisinternal, 0::oid tgconstrrelid, 0::oid tgconstrindid, 0::oid tgconstraint,
        false tgdeferrable, false tginitdeferred, argument_count::int2 tgnargs, condition tgqual,
        old_table tgoldtable, new_table tgnewtable
      FROM weir_catalog('triggers'))"},
    {catalog_schema, "pg_description", 2609, R"(
      SELECT oid::oid objoid, class_oid::oid classoid, place::int objsubid, description
      FROM weir_catalog('comments'))"},

    {standard_schema, "table_constraints", 0, R"(
      SELECT 'weir' constraint_catalog, schema_name constraint_schema, name constraint_name,
        'weir' table_catalog, schema_name table_schema, table_name,
        CASE kind WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' WHEN 'f' THEN 'FOREIGN KEY'
          ELSE 'CHECK' END constraint_type,
        'NO' is_deferrable, 'NO' initially_deferred, 'YES' enforced
      FROM weir_catalog('constraints'))"},
    {standard_schema, "check_constraints", 0, R"(
      SELECT 'weir' constraint_catalog, schema_name constraint_schema, name constraint_name,
        '(' || expression || ')' check_clause
      FROM weir_catalog('constraints') WHERE kind = 'c')"},
    {standard_schema, "referential_constraints", 0, R"(
      SELECT 'weir' constraint_catalog, schema_name constraint_schema, name constraint_name,
        'weir' unique_constraint_catalog, parent_schema unique_constraint_schema,
        index_name unique_constraint_name, 'NONE' match_option, on_update update_rule,
        on_delete delete_rule
      FROM weir_catalog('constraints') WHERE kind = 'f')"},
    {standard_schema, "key_column_usage", 0, R"(
      SELECT 'weir' constraint_catalog, schema_name constraint_schema, name constraint_name,
        'weir' table_catalog, schema_name table_schema, table_name, column_name,
        place::int ordinal_position, place_in_parent::int position_in_unique_constraint
      FROM weir_catalog('constraint_columns') WHERE kind <> 'c')"},
    {standard_schema, "constraint_column_usage", 0, R"(
      SELECT 'weir' table_catalog, used_schema table_schema, used_table table_name,
        used_column column_name, 'weir' constraint_catalog, schema_name constraint_schema,
        name constraint_name
      FROM weir_catalog('constraint_columns'))"},
    {standard_schema, "sequences", 0, R"(
      SELECT 'weir' sequence_catalog, schema_name sequence_schema, name sequence_name,
        format_type(type_oid, NULL) data_type, first_value::text start_value,
        least_value::text minimum_value, greatest_value::text maximum_value,
        step::text AS increment, if(cycles, 'YES', 'NO') cycle_option
      FROM weir_catalog('sequences') WHERE NOT is_identity)"},
    {standard_schema, "routines", 0, R"(
      SELECT 'weir' specific_catalog, schema_name specific_schema, name || '_' || oid specific_name,
        'weir' routine_catalog, schema_name routine_schema, name routine_name,
        if(kind = 'p', 'PROCEDURE', 'FUNCTION') routine_type,
        if(kind = 'p', NULL, weir_standard_type(result_oid)) data_type,
        if(is_sql, 'SQL', 'EXTERNAL') routine_body, body routine_definition,
        if(is_sql, 'SQL', 'PLPGSQL') external_language,
        if(volatility = 'i', 'YES', 'NO') is_deterministic, 'INVOKER' security_type
      FROM weir_catalog('routines'))"},
    {standard_schema, "parameters", 0, R"(
      SELECT 'weir' specific_catalog, schema_name specific_schema,
        routine_name || '_' || oid specific_name, place::int ordinal_position,
        CASE kind WHEN 'i' THEN 'IN' WHEN 'b' THEN 'INOUT' ELSE 'OUT' END parameter_mode,
        name parameter_name, weir_standard_type(type_oid) data_type, default_text parameter_default
      FROM weir_catalog('parameters'))"},
    {standard_schema, "triggers", 0, R"(
      SELECT 'weir' trigger_catalog, schema_name trigger_schema, name trigger_name,
        event event_manipulation, 'weir' event_object_catalog, schema_name event_object_schema,
        source_name event_object_table, condition action_condition, action_text action_statement,
        if(type_bits & 1 = 1, 'ROW', 'STATEMENT') action_orientation, timing action_timing,
        old_table action_reference_old_table, new_table action_reference_new_table
      FROM (SELECT *, unnest(events) AS event FROM weir_catalog('triggers'))
      WHERE event <> 'TRUNCATE')"},
};

}  // namespace

std::span<const CatalogTable> object_tables() { return tables_of_objects; }

}  // namespace weir::sql
