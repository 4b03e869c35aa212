#include "cli/wire_types.hpp"

#include <algorithm>
#include <array>

namespace weir::cli {
namespace {

using files::Kind;

struct KnownType {
  Oid scalar;
  Oid array;
  Kind kind;
};

constexpr auto known_types = std::to_array<KnownType>({
    {16, 1000, Kind::boolean},        // bool
    {21, 1005, Kind::integer},        // int2
    {23, 1007, Kind::integer},        // int4
    {20, 1016, Kind::integer},        // int8
    {26, 1028, Kind::integer},        // oid
    {700, 1021, Kind::floating},      // float4
    {701, 1022, Kind::floating},      // float8
    {1700, 1231, Kind::decimal},      // numeric
    {25, 1009, Kind::text},           // text
    {1043, 1015, Kind::text},         // varchar
    {17, 1001, Kind::blob},           // bytea
    {1082, 1182, Kind::date},         // date
    {1083, 1183, Kind::time},         // time
    {1114, 1115, Kind::timestamp},    // timestamp
    {1184, 1185, Kind::timestamptz},  // timestamptz
    {1266, 1270, Kind::other},        // timetz
    {1186, 1187, Kind::other},        // interval
    {2950, 2951, Kind::other},        // uuid
    {114, 199, Kind::json},           // json
    {3802, 3807, Kind::json},         // jsonb
});

}  // namespace

Kind kind_of(Oid type) {
  const auto* const known = std::ranges::find(known_types, type, &KnownType::scalar);
  if (known != known_types.end()) return known->kind;
  return element_kind_of(type) ? Kind::json : Kind::text;
}

std::optional<Kind> element_kind_of(Oid type) {
  const auto* const known = std::ranges::find(known_types, type, &KnownType::array);
  return known == known_types.end() ? std::nullopt : std::optional(known->kind);
}

}  // namespace weir::cli
