#include "json_schema/mapping.hpp"

#include <duckdb/common/types/vector.hpp>

#include "json_schema/annotations.hpp"
#include "json_schema/decoder.hpp"
#include "json_schema/keywords.hpp"

namespace weir::json_schema {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

constexpr size_t max_fields = 5'000;
constexpr size_t max_mapping_steps = 1'000'000;
/// For the text of all defaults, each time that it is used, and for their lists.
constexpr size_t max_default_bytes = 4 * mib;

/// Schemas that all apply to one value.
struct Conjunction {
  std::vector<const Node*> parts;

  /// The first that has the keyword.
  [[nodiscard]] const Node* with(ByteView keyword) const {
    const auto found = std::ranges::find_if(
        parts, [&](const Node* part) { return part->find(keyword) != nullptr; });
    return found == parts.end() ? nullptr : *found;
  }
  [[nodiscard]] const Node* find(ByteView keyword) const {
    const Node* const part = with(keyword);
    return part == nullptr ? nullptr : part->find(keyword);
  }
  [[nodiscard]] ByteView string(ByteView keyword) const {
    const Node* const part = with(keyword);
    return part == nullptr ? ByteView() : part->string(keyword);
  }
};

struct Property {
  ByteView key;
  std::vector<const Node*> schemas;
  /// The schema that first names it.
  const Node* owner = nullptr;
};

std::vector<Property> properties_of(const Conjunction& object) {
  std::vector<Property> properties;
  absl::flat_hash_map<ByteView, size_t> places;
  for (const Node* part : object.parts) {
    for (const Node* member : (*part)["properties"].members_as_written()) {
      const auto [place, is_new] = places.try_emplace(member->key, properties.size());
      if (is_new) properties.push_back({.key = member->key, .owner = part});
      properties[place->second].schemas.push_back(member);
    }
  }
  return properties;
}

std::optional<LogicalType> connect_type(const Conjunction& schema, Types types) {
  const ByteView title = schema.string("title");
  if (title == "org.apache.kafka.connect.data.Decimal" && types == number_types) {
    const Node* const parameters = schema.find("connect.parameters");
    if (parameters == nullptr) return std::nullopt;
    const ByteView width = parameters->string("connect.decimal.precision");
    return type_named("DECIMAL(" + std::string(width.empty() ? "38" : width) + "," +
                      std::string((*parameters)["scale"].text) + ")")
        .value_or(LogicalType::JSON());
  }
  if (types == integer_type) {
    if (title == "org.apache.kafka.connect.data.Date") return LogicalTypeId::DATE;
    if (title == "org.apache.kafka.connect.data.Time") return LogicalTypeId::TIME;
    if (title == "org.apache.kafka.connect.data.Timestamp") return LogicalTypeId::TIMESTAMP_TZ;
  }
  const ByteView name = schema.string("connect.type");
  if (name == "int8" && types == integer_type) return LogicalTypeId::TINYINT;
  if (name == "int16" && types == integer_type) return LogicalTypeId::SMALLINT;
  if (name == "int32" && types == integer_type) return LogicalTypeId::INTEGER;
  if (name == "float32" && types == number_types) return LogicalTypeId::FLOAT;
  if (name == "bytes" && types == string_type) return LogicalTypeId::BLOB;
  return std::nullopt;
}

LogicalType standard_type(const Conjunction& schema, Types types) {
  if (types == boolean_type) return LogicalTypeId::BOOLEAN;
  if (types == integer_type) {
    const auto passes = [&](ByteView keyword, long double sign) {
      const Node* const part = schema.with(keyword);
      return part != nullptr &&
             sign * part->number(keyword).value_or(0) > INT64_MAX + 0.5L - sign / 2;
    };
    return passes("maximum", 1) || passes("minimum", -1) ? LogicalTypeId::HUGEINT
                                                         : LogicalTypeId::BIGINT;
  }
  if (types != 0 && (types & ~number_types) == 0) return LogicalTypeId::DOUBLE;
  if (types != string_type) return LogicalType::JSON();
  const ByteView format = schema.string("format");
  if (format == "date") return LogicalTypeId::DATE;
  if (format == "time") return LogicalTypeId::TIME_TZ;
  if (format == "date-time") return LogicalTypeId::TIMESTAMP_TZ;
  if (format == "uuid") return LogicalTypeId::UUID;
  return schema.string("contentEncoding") == "base64" ? LogicalTypeId::BLOB
                                                      : LogicalTypeId::VARCHAR;
}

/// Defaults inside defaults would multiply.
void forget_fallbacks(Field& field) {
  field.fallback = duckdb::Value();
  for (Field& part : field.parts) forget_fallbacks(part);
}

class Mapper {
 public:
  Mapper(const schema::Definition& owner, size_t max_nesting)
      : owner_(owner), max_nesting_(max_nesting) {}

  Result<Mapping> run(const Node& root) {
    WEIR_LET(whole, field("", {&root}, true));
    if (whole.type.id() != LogicalTypeId::STRUCT) {
      whole.key = "value";
      return Mapping{row_of({std::move(whole)}), false, std::move(spellings_)};
    }
    // The columns were named last, and are not nested fields.
    spellings_.resize(spellings_.size() - whole.parts.size());
    return Mapping{std::move(whole), true, std::move(spellings_)};
  }

 private:
  /// A union with one branch that is not null is that branch. Other unions only limit the types.
  Result<Conjunction> gather(std::vector<const Node*> schemas) {
    absl::flat_hash_set<const Node*> seen;
    Conjunction all;
    std::ranges::reverse(schemas);
    while (!schemas.empty()) {
      const Node* const schema = schemas.back();
      schemas.pop_back();
      if (!seen.insert(schema).second) continue;
      all.parts.push_back(schema);
      for (const ByteView keyword : {"anyOf", "oneOf"}) {
        std::vector<const Node*> branches;
        for (const Node& branch : (*schema)[keyword].items) {
          if ((types_.of(branch) & ~null_type) != 0) branches.push_back(&branch);
        }
        if (branches.size() == 1) schemas.push_back(branches[0]);
        steps_ += (*schema)[keyword].items.size();
      }
      const std::vector<const Node*> conjuncts = conjuncts_of(*schema);
      schemas.insert(schemas.end(), conjuncts.rbegin(), conjuncts.rend());
      steps_ += 1 + conjuncts.size() + (*schema)["properties"].items.size() +
                (*schema)["required"].items.size() + (*schema)[former_keys_keyword].items.size();
      if (steps_ > max_mapping_steps) {
        return fail(ErrorCode::limit_exceeded, "the schema is too complex to expand into columns");
      }
    }
    return all;
  }

  Result<Field> field(ByteView key, const std::vector<const Node*>& schemas, bool is_present) {
    text_bytes_ += key.size();
    if (++field_count_ > max_fields + 1 || text_bytes_ > max_default_bytes) {
      return fail(ErrorCode::limit_exceeded,
                  "the schema expands to more than {} fields or {} MiB of names, at {}", max_fields,
                  max_default_bytes / mib, quote(excerpt(key)));
    }
    WEIR_LET(all, gather(schemas));
    Types types = all_types;
    for (const Node* schema : schemas) types &= types_.of(*schema);
    Field field;
    field.key = key;
    WEIR_TRY(set_type(field, all, types & ~null_type));
    if (const Node* const fallback = all.find("default")) WEIR_TRY(set_fallback(field, *fallback));
    if (const Node* const former_keys = all.find(former_keys_keyword)) {
      for (const Node& former : former_keys->items) {
        text_bytes_ += field.former_keys.emplace_back(former.text).size();
      }
    }
    const bool allows_null = (types & null_type) != 0;
    field.is_required = !allows_null && (is_present || !field.fallback.IsNull());
    field.omits_null = !allows_null && !field.is_required;
    return field;
  }

  Status set_type(Field& field, const Conjunction& schema, Types types) {
    if (schema.find(type_keyword) != nullptr) {
      WEIR_LET(type, annotated_type(field, schema.string(type_keyword)));
      field.type = type;
      return {};
    }
    const std::optional<LogicalType> connect = connect_type(schema, types);
    field.type = connect.value_or(standard_type(schema, types));
    field.is_counted = connect && types == integer_type && !connect->IsIntegral();
    // Many schemas leave out the type of an object.
    const bool is_untyped = (types | null_type) == all_types;
    if (types == array_type) return set_array(field, schema);
    if (types != object_type && !is_untyped) return {};
    const std::vector<Property> properties = properties_of(schema);
    if (!properties.empty()) return set_struct(field, schema, properties);
    return is_untyped ? Status() : set_map(field, schema);
  }

  static Result<LogicalType> annotated_type(const Field& field, ByteView name) {
    if (std::optional<LogicalType> type = type_named(name)) return *type;
    return fail(ErrorCode::unsupported, "field {} is annotated with the unknown type {}",
                quote(excerpt(field.key)), quote(excerpt(name)));
  }

  [[nodiscard]] bool recurs(const Conjunction& schema) {
    steps_ += schema.parts.size();
    return std::ranges::any_of(schema.parts,
                               [&](const Node* part) { return open_.contains(part); });
  }

  /// Adds a part that `owner` describes.
  Status add_part(Field& whole, const Node& owner, ByteView key,
                  const std::vector<const Node*>& schemas, bool is_present) {
    if (depth_ >= max_nesting_) {
      return fail(ErrorCode::limit_exceeded, "field {} is nested deeper than max_nesting ({})",
                  quote(excerpt(whole.key)), max_nesting_);
    }
    ++depth_;
    const bool is_new = open_.insert(&owner).second;
    WEIR_LET(part, field(key, schemas, is_present));
    if (is_new) open_.erase(&owner);
    --depth_;
    whole.parts.push_back(std::move(part));
    return {};
  }

  Status set_struct(Field& field, const Conjunction& schema, std::span<const Property> properties) {
    if (recurs(schema)) return {};
    absl::flat_hash_set<ByteView> required;
    for (const Node* part : schema.parts) {
      for (const Node& name : (*part)["required"].items) required.insert(name.text);
      field.is_closed |=
          other_properties(*part).is_false() && part->find("patternProperties") == nullptr;
    }
    duckdb::child_list_t<LogicalType> types;
    for (const auto& [key, schemas, owner] : properties) {
      if (schemas[0]->find(retired_keyword) != nullptr) {
        text_bytes_ += field.dropped_keys.emplace_back(key).size();
      } else if (std::ranges::none_of(schemas, &Node::is_false)) {
        WEIR_TRY(add_part(field, *owner, key, schemas, required.contains(key)));
        types.emplace_back(key, field.parts.back().type);
      }
    }
    if (!types.empty()) field.type = schema::make_struct_type(std::move(types), spellings_);
    return {};
  }

  Status set_map(Field& field, const Conjunction& schema) {
    const Node* const owner = schema.with("additionalProperties");
    if (owner == nullptr || !other_properties(*owner).is(object_type) ||
        schema.find("patternProperties") != nullptr || recurs(schema)) {
      return {};
    }
    const ByteView name = schema.string(key_type_keyword);
    WEIR_LET(key_type, annotated_type(field, name.empty() ? "VARCHAR" : name));
    field.parts.push_back(field_of("key", key_type));
    field.parts[0].is_required = true;
    WEIR_TRY(add_part(field, *owner, "value", {&other_properties(*owner)}, true));
    field.type = LogicalType::MAP(key_type, field.parts[1].type);
    return {};
  }

  Status set_array(Field& field, const Conjunction& schema) {
    const auto is_tuple = [](const Node* part) { return !leading_items(*part).empty(); };
    if (std::ranges::any_of(schema.parts, is_tuple) || recurs(schema)) return {};
    const Node* const typed = schema.with("items");
    const Node& owner = typed != nullptr ? *typed : *schema.parts[0];
    const Node& element = later_items(owner);
    const Node& entry = element["properties"];
    field.lists_entries = schema.string("connect.type") == "map" && entry.find("key") != nullptr &&
                          entry.find("value") != nullptr;
    if (!field.lists_entries) {
      WEIR_TRY(add_part(field, owner, "", {&element}, true));
      field.type = LogicalType::LIST(field.parts[0].type);
      return {};
    }
    for (const ByteView key : {"key", "value"}) {
      WEIR_TRY(add_part(field, owner, key, {&entry[key]}, true));
    }
    field.parts[0].is_required = true;
    field.type = LogicalType::MAP(field.parts[0].type, field.parts[1].type);
    return {};
  }

  /// JSON Schema lets a default be anything, so one that does not fit is no fallback.
  Status set_fallback(Field& field, const Node& value) {
    if (value.is(null_type)) return {};
    Field row = row_of({field});
    forget_fallbacks(row);
    const std::string text = text_of(value);
    const schema::Wanted wanted;
    const auto decoder = make_row_decoder(row, {.is_object = false, .max_nesting = max_nesting_},
                                          {&wanted, 1}, {.max_list_bytes = max_default_bytes});
    duckdb::Vector vector(field.type, 1);
    decoder->begin(std::array{&vector});
    try {
      std::string storage;
      std::ignore = decoder->read(owner_, pad(text, storage), 0);
    } catch (const duckdb::OutOfMemoryException&) {
      default_bytes_ = max_default_bytes;
    }
    default_bytes_ += text.size() + decoder->list_bytes();
    if (default_bytes_ > max_default_bytes) {
      return fail(ErrorCode::limit_exceeded, "the defaults take more than {} MiB, at field {}",
                  max_default_bytes / mib, quote(excerpt(field.key)));
    }
    decoder->finish();
    field.fallback = vector.GetValue(0);
    return {};
  }

  const schema::Definition& owner_;
  size_t max_nesting_;
  TypeCache types_;
  /// The schemas whose parts are being mapped.
  absl::flat_hash_set<const Node*> open_;
  std::vector<schema::Schema::Spelling> spellings_;
  size_t depth_ = 0;
  size_t field_count_ = 0;
  size_t steps_ = 0;
  size_t text_bytes_ = 0;
  size_t default_bytes_ = 0;
};

}  // namespace

Result<Mapping> map_schema(const Node& root, const schema::Definition& owner, size_t max_nesting) {
  return Mapper(owner, max_nesting).run(root);
}

}  // namespace weir::json_schema
