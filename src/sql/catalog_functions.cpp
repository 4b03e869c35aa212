#include <fmt/format.h>

#include <charconv>
#include <duckdb/execution/expression_executor_state.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/main/database.hpp>
#include <ranges>

#include "dialect/catalog_tables.hpp"
#include "dialect/conversion.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/functions.hpp"
#include "dialect/lexer.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/pg_types.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/value_functions.hpp"
#include "sql/catalog_texts.hpp"
#include "sql_streams/keyed_table.hpp"

namespace weir::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::Value;
using duckdb::Vector;

/// A type whose values are ids that read and print as names.
struct NamedIds {
  const char* type;
  const char* noun;
  Condition if_unknown;
  std::optional<uint32_t> (*find)(ClientContext&, const std::string& written);
  std::optional<std::string> (*name)(ClientContext&, int64_t oid);
};

constexpr NamedIds named_ids[] = {
    {"regclass", "relation", Condition::undefined_table,
     [](ClientContext& context, const std::string& written) -> std::optional<uint32_t> {
       const auto relations = Relations::of(context);
       const Relations::Found found = relations->find(written);
       return found ? std::optional(found->oid) : std::nullopt;
     },
     [](ClientContext& context, int64_t oid) -> std::optional<std::string> {
       const auto relations = Relations::of(context);
       const Relations::Found found = relations->find(oid);
       if (!found) return std::nullopt;
       return relations->shortest_name(*found);
     }},
    {"regprocedure", "function", Condition::undefined_function,
     [](ClientContext& context, const std::string& written) {
       return find_routine_oid(*Relations::of(context), written);
     },
     [](ClientContext& context, int64_t oid) {
       return describe_object(*Relations::of(context), oid, "signature");
     }},
    {"regtype", "type", Condition::undefined_object,
     [](ClientContext&, const std::string& written) { return find_type_oid(written); },
     [](ClientContext&, int64_t oid) -> std::optional<std::string> {
       if (find_pg_type(static_cast<uint32_t>(oid)) == nullptr) return std::nullopt;
       return format_type(static_cast<uint32_t>(oid), -1);
     }},
    {"regnamespace", "schema", Condition::invalid_schema_name,
     [](ClientContext& context, const std::string& written) -> std::optional<uint32_t> {
       const std::string name = Lexer(written).next().value();
       if (!Relations::of(context)->has_schema(name)) return std::nullopt;
       return Relations::schema_oid(name);
     },
     [](ClientContext& context, int64_t oid) -> std::optional<std::string> {
       const auto relations = Relations::of(context);
       for (const std::string& name : relations->schemas()) {
         if (Relations::schema_oid(name) == oid) return quote_identifier(name);
       }
       return std::nullopt;
     }},
};

const NamedIds& ids_of(const LogicalType& type) {
  return *std::ranges::find(named_ids, type.GetAlias(), &NamedIds::type);
}

Value read_id(ClientContext& context, const NamedIds& ids, const std::string& written) {
  uint32_t number = 0;
  const char* const end = written.data() + written.size();
  const auto read = std::from_chars(written.data(), end, number);
  if (written == "-" || (read.ec == std::errc() && read.ptr == end)) return Value::BIGINT(number);
  const std::optional<uint32_t> found = ids.find(context, written);
  return found ? Value::BIGINT(*found) : Value();
}

struct CastContext final : duckdb::FunctionLocalState {
  explicit CastContext(ClientContext& client) : context(client) {}
  ClientContext& context;
};

/// From text to an id, or back.
bool cast_named_id(Vector& source, Vector& result, duckdb::idx_t count,
                   duckdb::CastParameters& parameters) {
  ClientContext& context = parameters.local_state->Cast<CastContext>().context;
  const bool is_from_text = result.GetType().HasAlias();
  const NamedIds& ids = ids_of((is_from_text ? result : source).GetType());
  const bool is_constant = source.GetVectorType() == duckdb::VectorType::CONSTANT_VECTOR;
  fill_values(result, count, is_constant, [&](size_t row) {
    const Value given = source.GetValue(row);
    if (given.IsNull()) return Value();
    if (!is_from_text) {
      const int64_t oid = duckdb::BigIntValue::Get(given);
      return Value(ids.name(context, oid).value_or(oid == 0 ? "-" : std::to_string(oid)));
    }
    const std::string& written = duckdb::StringValue::Get(given);
    Value oid = read_id(context, ids, written);
    if (!oid.IsNull()) return oid;
    raise(refuse(ids.if_unknown, R"({} "{:.300}" does not exist)", ids.noun, written));
  });
  return true;
}

void install_id_casts(duckdb::CastFunctionSet& casts) {
  const auto imply = [&](const LogicalType& source, const LogicalType& target, int64_t cost) {
    casts.RegisterCastFunction(source, target, duckdb::DefaultCasts::ReinterpretCast, cost);
  };
  const auto by_name = [] {
    return duckdb::BoundCastInfo(cast_named_id, nullptr,
                                 [](duckdb::CastLocalStateParameters& parameters)
                                     -> duckdb::unique_ptr<duckdb::FunctionLocalState> {
                                   return duckdb::make_uniq<CastContext>(*parameters.context);
                                 });
  };
  imply(character_type(), LogicalType::VARCHAR, 1);
  imply(oid_type(), LogicalType::BIGINT, 1);
  for (const NamedIds& ids : named_ids) {
    const LogicalType type = named_type(ids.type);
    imply(type, oid_type(), 1);
    imply(type, LogicalType::BIGINT, 2);
    casts.RegisterCastFunction(LogicalType::VARCHAR, type, by_name());
    casts.RegisterCastFunction(type, LogicalType::VARCHAR, by_name());
  }
}

Value type_name(ClientContext& /*context*/, const std::vector<Value>& arguments) {
  return format_type(static_cast<uint32_t>(arguments[0].GetValue<int64_t>()),
                     arguments[1].IsNull() ? -1 : arguments[1].GetValue<int32_t>());
}

Value table_is_visible(ClientContext& context, const std::vector<Value>& arguments) {
  const auto relations = Relations::of(context);
  const Relations::Found found = relations->find(arguments[0].GetValue<int64_t>());
  return found ? Value::BOOLEAN(relations->is_visible(*found)) : Value();
}

/// DuckDB's own functions are all visible.
Value function_is_visible(ClientContext& context, const std::vector<Value>& arguments) {
  const auto relations = Relations::of(context);
  const tables::Routine* const routine = relations->find_routine(arguments[0].GetValue<int64_t>());
  return Value::BOOLEAN(routine == nullptr || relations->is_visible(*routine));
}

/// PostgreSQL reads a string as a name where it wants a `regclass`.
int64_t id_given(const Relations& relations, const Value& given) {
  if (given.type().id() != duckdb::LogicalTypeId::VARCHAR) return given.GetValue<int64_t>();
  const Relations::Found found = relations.find(given.ToString());
  return found ? found->oid : given.GetValue<int64_t>();
}

Value object_text(ClientContext& context, const std::vector<Value>& arguments) {
  const auto relations = Relations::of(context);
  const auto text =
      describe_object(*relations, id_given(*relations, arguments[0]), arguments[1].ToString(),
                      arguments[2].IsNull() ? 0 : arguments[2].GetValue<int64_t>());
  return text ? Value(*text) : Value();
}

Value relation_size(ClientContext& context, const std::vector<Value>& arguments) {
  const auto relations = Relations::of(context);
  const Relations::Found found = relations->find(id_given(*relations, arguments[0]));
  if (!found || found->table == nullptr) return Value();
  const tables::Table& table = *found->table;
  const tables::Index& index = found->index != nullptr ? *found->index : table.indexes.front();
  const bool wants_all = found->index == nullptr && arguments[1].GetValue<bool>();
  const state::Store::Size size =
      wants_all ? sql_streams::total_size_of(*relations->store(), table)
                : sql_streams::size_of(*relations->store(), table, index.space);
  return Value::BIGINT(static_cast<int64_t>(size.bytes));
}

/// Takes a view's id or its name.
Value view_text(ClientContext& context, const std::vector<Value>& arguments) {
  const auto relations = Relations::of(context);
  const Relations::Found found = arguments[0].type().IsIntegral()
                                     ? relations->find(arguments[0].GetValue<int64_t>())
                                     : relations->find(arguments[0].ToString());
  const std::optional<std::string> text = found ? found->view_text() : std::nullopt;
  return text ? Value(fmt::format(" {};", *text)) : Value();
}

Value current_schemas(ClientContext& context, const std::vector<Value>& arguments) {
  duckdb::vector<Value> schemas;
  if (arguments[0].GetValue<bool>()) schemas.emplace_back(std::string(catalog_schema));
  const auto relations = Relations::of(context);
  for (const std::string& schema : published_settings(context).search_path()) {
    if (relations->has_schema(schema)) schemas.emplace_back(schema);
  }
  return Value::LIST(LogicalType::VARCHAR, std::move(schemas));
}

duckdb::ScalarFunction type_of_function() {
  duckdb::ScalarFunction function(
      "pg_typeof", {LogicalType::ANY}, named_type("regtype"),
      [](duckdb::DataChunk& chunk, duckdb::ExpressionState&, Vector& result) {
        const uint32_t oid = oid_of(client_type(chunk.data[0].GetType()));
        fill_values(result, 1, true, [&](size_t) { return Value::BIGINT(oid); });
      });
  function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  return function;
}

}  // namespace

void install_catalog_functions(duckdb::DatabaseInstance& database) {
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType id = LogicalType::BIGINT;
  const SystemCatalog catalog(database);
  install_id_casts(database.config.GetCastFunctions());
  install_catalog_source(database);
  for (const NamedIds& ids : named_ids) {
    catalog.add(by_row(fmt::format("to_{}", ids.type), {text}, named_type(ids.type),
                       [&ids](ClientContext& context, const std::vector<Value>& arguments) {
                         return read_id(context, ids, arguments[0].ToString());
                       }));
  }
  catalog.add(by_row("format_type", {id, id}, text, type_name));
  catalog.add(by_row("pg_table_is_visible", {id}, LogicalType::BOOLEAN, table_is_visible));
  catalog.add(by_row("pg_function_is_visible", {id}, LogicalType::BOOLEAN, function_is_visible));
  catalog.add(by_row("weir_describe", {LogicalType::ANY, text, id}, text, object_text, 2));
  catalog.add(by_row("weir_size", {LogicalType::ANY, LogicalType::BOOLEAN}, id, relation_size, 2));
  catalog.add(by_row("weir_view_text", {LogicalType::ANY}, text, view_text));
  // Not marked as fallible, so that a filter with it can reach the list of columns.
  catalog.add(duckdb::CreateScalarFunctionInfo(
      by_row("quote_ident", {text}, text, [](ClientContext&, const auto& arguments) {
        return Value(quote_identifier(arguments[0].ToString()));
      })));
  catalog.overloads("current_schemas") = {
      by_row("current_schemas", {LogicalType::BOOLEAN}, LogicalType::LIST(text), current_schemas)};
  catalog.add(type_of_function());
  for (const CatalogMacro& macro : catalog_macros()) add_macro(catalog, macro);
}

}  // namespace weir::sql
