#include "json_schema/field.hpp"

#include <utility>

#include "json_schema/syntax.hpp"

namespace weir::json_schema {

Field field_of(schema::Column column) {
  using duckdb::LogicalTypeId;
  Field field{std::move(column)};
  const duckdb::LogicalType& type = field.type;
  const auto add = [&](const std::string& key, const duckdb::LogicalType& part) {
    field.parts.push_back(field_of(key, part));
  };
  if (type.id() == LogicalTypeId::STRUCT || type.id() == LogicalTypeId::UNION) {
    for (const auto& [key, part] : duckdb::StructType::GetChildTypes(type)) add(key, part);
    field.is_closed = true;
  } else if (type.id() == LogicalTypeId::LIST) {
    add("", duckdb::ListType::GetChildType(type));
  } else if (type.id() == LogicalTypeId::ARRAY) {
    add("", duckdb::ArrayType::GetChildType(type));
  } else if (type.id() == LogicalTypeId::MAP) {
    add("key", duckdb::MapType::KeyType(type));
    add("value", duckdb::MapType::ValueType(type));
    Field& key = field.parts.front();
    key.is_required = true;
    field.lists_entries = key.type.IsNested() || key.type.IsJSONType();
  }
  return field;
}

Field field_of(std::string key, duckdb::LogicalType type) {
  return field_of({.key = std::move(key), .type = std::move(type)});
}

Field row_of(std::vector<Field> columns) {
  Field row;
  row.type = duckdb::LogicalTypeId::STRUCT;
  row.parts = std::move(columns);
  return row;
}

std::nullptr_t Fault::set(std::string problem) {
  problem_ = std::move(problem);
  return nullptr;
}

std::nullptr_t Fault::in_key(ByteView key) {
  path_ = "." + excerpt(key) + path_;
  return nullptr;
}

std::nullptr_t Fault::in_element(size_t index) {
  path_ = "[" + std::to_string(index) + "]" + path_;
  return nullptr;
}

std::string Fault::take() {
  const std::string path = std::exchange(path_, {});
  const std::string problem = std::exchange(problem_, {});
  const ByteView name = ByteView(path).substr(path.starts_with('.') ? 1 : 0);
  return (path.empty() ? "the value" : "field " + quote(name)) + " " +
         (problem.empty() ? "is not valid JSON in UTF-8" : problem);
}

std::string excerpt(ByteView text) {
  size_t size = 80;
  if (text.size() <= size) return std::string(text);
  while (size > 0 && (text[size] & 0xC0) == 0x80) --size;
  return std::string(text.substr(0, size)) + "...";
}

}  // namespace weir::json_schema
