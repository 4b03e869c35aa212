#include "json_schema/description.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <duckdb/common/types/vector.hpp>
#include <map>

#include "json_schema/annotations.hpp"
#include "json_schema/encoder.hpp"
#include "json_schema/scalar_reader.hpp"

namespace weir::json_schema {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
/// The members of an object, or the elements of an array, as text.
using Items = std::vector<std::string>;

std::string member(ByteView key, ByteView value) { return absl::StrCat(quote(key), ":", value); }
std::string braced(const Items& members) { return "{" + absl::StrJoin(members, ",") + "}"; }

std::string strings(Items texts) {
  for (std::string& text : texts) text = quote(text);
  return "[" + absl::StrJoin(texts, ",") + "]";
}

std::string type_member(Items names, bool is_required) {
  if (!is_required) names.emplace_back("null");
  return member("type", names.size() == 1 ? quote(names[0]) : strings(std::move(names)));
}

std::string integer_text(Int128 value) {
  char digits[max_scalar_bytes];
  return {digits, write_decimal(digits, value, 0)};
}

/// The keywords allow every spelling that is read. A `format` needs an offset from UTC.
Items scalar_members(const Field& field) {
  const auto typed = [&](Items names, Items rest = {}) {
    rest.insert(rest.begin(), type_member(std::move(names), field.is_required));
    if (field.type.id() != LogicalTypeId::VARCHAR && field.type.id() != LogicalTypeId::BOOLEAN) {
      rest.push_back(member(type_keyword, quote(field.type.ToString())));
    }
    return rest;
  };
  const auto with = [](ByteView keyword, ByteView text) {
    return Items{member(keyword, quote(text))};
  };
  switch (field.type.id()) {
    case LogicalTypeId::BOOLEAN:
      return typed({"boolean"});
    case LogicalTypeId::FLOAT:
    case LogicalTypeId::DOUBLE:
      return typed({"number", "string"}, with("pattern", "^(NaN|-?Infinity)$"));
    case LogicalTypeId::DECIMAL:
      return typed({"number", "string"},
                   with("pattern", "^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]+)?$"));
    case LogicalTypeId::BLOB:
      return typed({"string"}, with("contentEncoding", "base64"));
    case LogicalTypeId::DATE:
      return typed({"string"}, with("format", "date"));
    case LogicalTypeId::TIME_TZ:
      return typed({"string"}, with("format", "time"));
    case LogicalTypeId::UUID:
      return typed({"string"}, with("format", "uuid"));
    case LogicalTypeId::TIMESTAMP_TZ:
      return typed({"string", "number"}, with("format", "date-time"));
    case LogicalTypeId::TIMESTAMP:
    case LogicalTypeId::TIMESTAMP_NS:
      return typed({"string", "number"});
    default:
      if (!field.type.IsIntegral()) return typed({"string"});
      const auto [least, greatest] = range_of_integer(field.type);
      return typed({"integer"}, {member("minimum", integer_text(least)),
                                 member("maximum", integer_text(greatest))});
  }
}

Result<Items> field_members(const Field& field, ByteView column);

Result<Items> struct_members(const Field& field, ByteView column, bool is_required) {
  Items properties;
  for (const Field& part : field.parts) {
    if (part.key.empty()) {
      return fail(ErrorCode::unsupported, "column {} has a struct without names", quote(column));
    }
    WEIR_LET(members, field_members(part, column));
    properties.push_back(member(part.key, braced(members)));
  }
  return Items{type_member({"object"}, is_required), member("properties", braced(properties)),
               member("additionalProperties", "false")};
}

Result<Items> field_members(const Field& field, ByteView column) {
  const LogicalTypeId id = field.type.id();
  if (field.type.IsJSONType()) {
    if (!field.is_required) return Items();
    return Items{type_member({"object", "array", "string", "number", "boolean"}, true)};
  }
  if (id == LogicalTypeId::STRUCT) return struct_members(field, column, field.is_required);
  if (field.lists_entries) {
    WEIR_LET(entry, struct_members(field, column, true));
    return Items{type_member({"array"}, field.is_required), member("items", braced(entry)),
                 member("connect.type", quote("map"))};
  }
  const LogicalType& scalar = id == LogicalTypeId::MAP ? field.parts[0].type : field.type;
  if (id != LogicalTypeId::LIST && type_named(scalar.ToString()) != scalar) {
    return fail(ErrorCode::unsupported, "column {} cannot be stored as JSON with the type {}",
                quote(column), scalar.ToString());
  }
  if (field.parts.empty()) return scalar_members(field);
  WEIR_LET(inner, field_members(field.parts.back(), column));
  if (id == LogicalTypeId::LIST) {
    return Items{type_member({"array"}, field.is_required), member("items", braced(inner))};
  }
  Items members{type_member({"object"}, field.is_required),
                member("additionalProperties", braced(inner))};
  if (scalar.id() != LogicalTypeId::VARCHAR) {
    members.push_back(member(key_type_keyword, quote(scalar.ToString())));
  }
  return members;
}

Result<std::string> fallback_text(const Field& field) {
  duckdb::Vector vector(field.type, 1);
  vector.SetValue(0, field.fallback);
  const auto encoder = make_row_encoder(row_of({field}), false, Limits().max_nesting);
  encoder->begin(std::array{&vector});
  std::string text;
  if (const Status written = encoder->write(0, text); !written) {
    return fail(ErrorCode::invalid_argument, "the default of column {} does not fit: {}",
                quote(field.key), written.error().message);
  }
  return text;
}

class RowDescription {
 public:
  explicit RowDescription(std::span<const schema::Column> columns) {
    for (const schema::Column& column : columns) taken_.insert(column.key);
  }

  Status add(const schema::Column& column) {
    const Field field = field_of(column);
    WEIR_LET(members, field_members(field, column.key));
    Items former_keys;
    for (const std::string& former : column.former_keys) {
      if (former == column.key || std::ranges::contains(former_keys, former)) continue;
      if (!taken_.insert(former).second) {
        return fail(ErrorCode::invalid_argument,
                    "{} is what stored JSON records call column {}, so no other column can have "
                    "that name",
                    quote(former), quote(column.key));
      }
      former_keys.push_back(former);
      retire(former, members);
    }
    if (!former_keys.empty()) members.push_back(member(former_keys_keyword, strings(former_keys)));
    if (!column.fallback.IsNull()) {
      WEIR_LET(text, fallback_text(field));
      members.push_back(member("default", text));
    } else if (column.is_required) {
      required_.push_back(column.key);
    }
    properties_.push_back(member(column.key, braced(members)));
    return {};
  }

  void keep(const Node& property) {
    if (taken_.contains(property.key)) return;
    Items members;
    // The schema that a reference led to is not copied, so such a property allows anything.
    const bool is_whole = !text_of(property).contains("\"$ref\":");
    for (const Node* keyword : property.members_as_written()) {
      if (!is_whole || keyword->key == retired_keyword || keyword->key == former_keys_keyword)
        continue;
      members.push_back(member(keyword->key, text_of(*keyword)));
    }
    retire(property.key, std::move(members));
  }

  [[nodiscard]] std::string text(ByteView name) const {
    Items properties = properties_;
    for (const auto& [key, schema] : retired_) properties.push_back(member(key, schema));
    Items members{member("$schema", quote("http://json-schema.org/draft-07/schema#")),
                  member("title", quote(name)), type_member({"object"}, true),
                  member("properties", braced(properties))};
    if (!required_.empty()) members.push_back(member("required", strings(required_)));
    members.push_back(member("additionalProperties", "false"));
    return braced(members);
  }

 private:
  void retire(ByteView key, Items members) {
    members.push_back(member(retired_keyword, "true"));
    retired_.emplace(key, braced(members));
  }

  absl::flat_hash_set<std::string> taken_;
  Items properties_;
  std::map<std::string, std::string> retired_;
  Items required_;
};

}  // namespace

Result<std::string> describe_columns(ByteView name, std::span<const schema::Column> columns,
                                     const Node* earlier) {
  RowDescription row(columns);
  for (const schema::Column& column : columns) WEIR_TRY(row.add(column));
  if (earlier != nullptr) {
    for (const Node& property : (*earlier)["properties"].items) row.keep(property);
  }
  return row.text(name);
}

}  // namespace weir::json_schema
