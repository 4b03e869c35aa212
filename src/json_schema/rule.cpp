#include "json_schema/rule.hpp"

namespace weir::json_schema {
namespace {

Rule::Kind kind_of_rule(const Field& field) {
  using enum Rule::Kind;
  switch (field.type.id()) {
    case duckdb::LogicalTypeId::VARCHAR:
      return field.type.IsJSONType() ? json : text;
    case duckdb::LogicalTypeId::BLOB:
      return blob;
    case duckdb::LogicalTypeId::BOOLEAN:
      return boolean;
    case duckdb::LogicalTypeId::STRUCT:
      return object;
    case duckdb::LogicalTypeId::LIST:
      return list;
    case duckdb::LogicalTypeId::MAP:
      return field.lists_entries ? entries : map;
    default:
      return scalar;
  }
}

}  // namespace

Rule::Rule(const Field& field, schema::Sink* sink, std::span<schema::Sink> part_sinks,
           int64_t timestamp_unit_ns)
    : kind(kind_of_rule(field)),
      is_required(field.is_required),
      is_missed(sink != nullptr || (is_required && field.fallback.IsNull())),
      is_closed(field.is_closed),
      sink(sink),
      scalar(field, timestamp_unit_ns),
      key(field.key),
      type(field.type),
      fallback(field.fallback) {
  if (field.parts.empty() && kind != Kind::object) {
    width = duckdb::GetTypeIdSize(type.InternalType());
  } else if (sink != nullptr && !fallback.IsNull()) {
    width = fallback.ToString().size();
  }
  std::vector<schema::Sink*> wanted(field.parts.size());
  for (schema::Sink& part : part_sinks) wanted[part.index] = &part;
  parts.reserve(field.parts.size());
  for (const Field& part : field.parts) {
    schema::Sink* const into = wanted[parts.size()];
    parts.emplace_back(part, into,
                       into != nullptr ? std::span(into->parts) : std::span<schema::Sink>(),
                       timestamp_unit_ns);
    missed_parts += int{parts.back().is_missed};
    keys.add(part.key);
  }
  for (uint32_t index = 0; index < parts.size(); ++index) {
    for (const std::string& former : field.parts[index].former_keys) {
      if (keys.find(former) != schema::KeyIndex::none) continue;
      keys.add(former);
      renamed.push_back(index);
    }
  }
  for (const std::string& dropped : field.dropped_keys) {
    if (keys.find(dropped) == schema::KeyIndex::none) keys.add(dropped);
  }
}

std::string Rule::expectation() const {
  if (kind == Kind::object || kind == Kind::map) return "an object";
  if (kind == Kind::list || kind == Kind::entries) return "an array";
  if (kind == Kind::text) return "a string";
  if (kind == Kind::blob) return "a string in base64";
  const std::string name = type.ToString();
  return (name.starts_with('I') ? "an " : "a ") + name;
}

}  // namespace weir::json_schema
