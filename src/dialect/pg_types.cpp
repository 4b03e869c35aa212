#include "dialect/pg_types.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "dialect/lexer.hpp"

namespace weir::sql {
namespace {

constexpr PgType known_types[] = {
    {16, 1000, "bool", "boolean", Type::boolean, 1, 'B'},
    {17, 1001, "bytea", "bytea", Type::bytea, -1, 'U'},
    {18, 1002, "char", "\"char\"", Type::character, 1, 'Z'},
    {19, 1003, "name", "name", Type::name, 64, 'S'},
    {20, 1016, "int8", "bigint", Type::int8, 8, 'N'},
    {21, 1005, "int2", "smallint", Type::int2, 2, 'N'},
    {23, 1007, "int4", "integer", Type::int4, 4, 'N'},
    {25, 1009, "text", "text", Type::text, -1, 'S'},
    {26, 1028, "oid", "oid", Type::oid, 4, 'N'},
    {114, 199, "json", "json", Type::json, -1, 'U'},
    {700, 1021, "float4", "real", Type::float4, 4, 'N'},
    {701, 1022, "float8", "double precision", Type::float8, 8, 'N'},
    {1043, 1015, "varchar", "character varying", Type::varchar, -1, 'S'},
    {1082, 1182, "date", "date", Type::date, 4, 'D'},
    {1083, 1183, "time", "time without time zone", Type::time, 8, 'D'},
    {1114, 1115, "timestamp", "timestamp without time zone", Type::timestamp, 8, 'D'},
    {1184, 1185, "timestamptz", "timestamp with time zone", Type::timestamptz, 8, 'D'},
    {1186, 1187, "interval", "interval", Type::interval, 16, 'T'},
    {1266, 1270, "timetz", "time with time zone", Type::timetz, 12, 'D'},
    {1700, 1231, "numeric", "numeric", Type::numeric, -1, 'N'},
    {2950, 2951, "uuid", "uuid", Type::uuid, 16, 'U'},
    {1042, 1014, "bpchar", "character", Type::text, -1, 'S'},
    {3802, 3807, "jsonb", "jsonb", Type::json, -1, 'U'},
    {24, 1008, "regproc", "regproc", Type::text, 4, 'N'},
    {2205, 2210, "regclass", "regclass", Type::text, 4, 'N'},
    {2206, 2211, "regtype", "regtype", Type::text, 4, 'N'},
    {4089, 4090, "regnamespace", "regnamespace", Type::text, 4, 'N'},
    {2202, 2207, "regprocedure", "regprocedure", Type::text, 4, 'N'},
    {2249, 2287, "record", "record", Type::text, -1, 'P'},
    {2278, 0, "void", "void", Type::text, 4, 'P'},
    {2279, 0, "trigger", "trigger", Type::text, 4, 'P'},
};

constexpr std::pair<std::string_view, std::string_view> type_synonyms[] = {
    {"int", "int4"}, {"float", "float8"}, {"decimal", "numeric"}, {"char", "bpchar"}};

}  // namespace

std::span<const PgType> pg_types() { return known_types; }

const PgType* find_pg_type(uint32_t oid) {
  if (oid == 0) return nullptr;
  const auto* found = std::ranges::find_if(
      known_types, [&](const PgType& type) { return type.oid == oid || type.array_oid == oid; });
  return found == std::end(known_types) ? nullptr : found;
}

uint32_t oid_of(Type type) {
  const PgType& element = *std::ranges::find(known_types, element_of(type), &PgType::type);
  return is_array(type) ? element.array_oid : element.oid;
}

std::optional<uint32_t> find_type_oid(std::string_view written) {
  std::string name;
  bool has_brackets = false;
  bool is_quoted = false;
  Lexer lexer(written);
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    has_brackets |= token.is("[");
    is_quoted |= token.kind == Token::Kind::quoted_name;
    if (token.is(".") && std::exchange(name, {}) != "pg_catalog") return std::nullopt;
    if (token.kind > Token::Kind::quoted_name) continue;
    name += (name.empty() ? "" : " ") + token.value();
  }
  for (const auto& [synonym, meaning] : type_synonyms) {
    if (!is_quoted && name == synonym) name = meaning;
  }
  for (const PgType& type : known_types) {
    if (name == type.name || name == type.spelling) return has_brackets ? type.array_oid : type.oid;
    if (name.starts_with('_') && name.substr(1) == type.name) return type.array_oid;
  }
  return std::nullopt;
}

std::string format_type(uint32_t oid, int32_t modifier) {
  const PgType* type = find_pg_type(oid);
  if (type == nullptr) return oid == 0 ? "-" : "???";
  std::string text(type->spelling);
  if (modifier >= modifier_base) {
    const int32_t size = modifier - modifier_base;
    if (type->type == Type::numeric) text += fmt::format("({},{})", size >> 16, size & 0xffff);
    if (type->spelling.starts_with("character")) text += fmt::format("({})", size);
  }
  return oid == type->array_oid ? text + "[]" : text;
}

}  // namespace weir::sql
