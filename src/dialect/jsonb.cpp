#include "dialect/jsonb.hpp"

#include <absl/strings/ascii.h>

#include <duckdb/common/extension_type_info.hpp>
#include <duckdb/common/types/value.hpp>

#include "dialect/conversion.hpp"
#include "dialect/text_output.hpp"

namespace weir::sql {
namespace {

/// ISO 8601 has a T before the time, and minutes in every offset.
std::string to_iso_moment(std::string text, bool has_zone) {
  const size_t space = text.find(' ');
  if (space == std::string::npos) return text;
  text[space] = 'T';
  const size_t end = std::min(text.find(' '), text.size());
  return has_zone && text[end - 3] != ':' ? text.insert(end, ":00") : text;
}

JsonTree to_json_container(duckdb::ClientContext& context, const duckdb::Value& value) {
  using enum duckdb::LogicalTypeId;
  const duckdb::LogicalType& type = value.type();
  JsonTree tree{type.id() == STRUCT || type.id() == MAP ? JsonTree::Kind::object
                                                        : JsonTree::Kind::array};
  for (const duckdb::Value& child : children_of(value)) {
    if (type.id() == MAP) {
      const auto& entry = duckdb::StructValue::GetChildren(child);
      tree.children.emplace_back(to_json_tree(context, entry[1])).key = print(context, entry[0]);
      continue;
    }
    const size_t place = tree.children.size();
    JsonTree& added = tree.children.emplace_back(to_json_tree(context, child));
    if (type.id() != STRUCT) continue;
    added.key = duckdb::StructType::GetChildName(type, place);
    if (added.key.empty()) added.key = "f" + std::to_string(place + 1);
  }
  return tree;
}

}  // namespace

duckdb::LogicalType jsonb_type() {
  duckdb::LogicalType type = duckdb::LogicalType::JSON();
  type.SetExtensionInfo(duckdb::make_uniq<duckdb::ExtensionTypeInfo>());
  return type;
}

bool is_jsonb(const duckdb::LogicalType& type) {
  return type.HasExtensionInfo() && type.IsJSONType();
}

std::string normalise_json(std::string_view text) { return JsonTree::parse(text).written(); }

JsonTree to_json_tree(duckdb::ClientContext& context, const duckdb::Value& value) {
  using enum duckdb::LogicalTypeId;
  const duckdb::LogicalType& type = value.type();
  if (value.IsNull()) return {};
  if (type.IsJSONType()) return {JsonTree::Kind::verbatim, duckdb::StringValue::Get(value)};
  if (type.id() == UNION) return to_json_tree(context, duckdb::UnionValue::GetValue(value));
  if (type.IsNested()) return to_json_container(context, value);
  if (type.id() == BOOLEAN) return {JsonTree::Kind::boolean, value.ToString()};
  std::string text = print(context, value);
  // NaN and the infinities become strings.
  if (type.IsNumeric() && !type.HasAlias() && absl::ascii_isdigit(text.back())) {
    if (text.contains('e')) return JsonTree::parse(text);
    return {JsonTree::Kind::number, std::move(text)};
  }
  if (type.IsTemporal() && type.id() != DATE && type.id() != INTERVAL) {
    text = to_iso_moment(std::move(text), type.id() == TIMESTAMP_TZ);
  }
  return {JsonTree::Kind::string, std::move(text)};
}

std::string to_jsonb(duckdb::ClientContext& context, const duckdb::Value& value) {
  JsonTree tree = to_json_tree(context, value);
  tree.normalise();
  return tree.written();
}

}  // namespace weir::sql
