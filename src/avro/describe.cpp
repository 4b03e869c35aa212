#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <duckdb/common/types/vector.hpp>

#include "avro/definition.hpp"
#include "avro/resolution.hpp"
#include "avro/scalar.hpp"
#include "avro/text.hpp"

namespace weir::avro {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

struct Spelling {
  LogicalTypeId column;
  Kind kind;
  ByteView property;
  ByteView annotation;
  /// Of the decimal that holds an integer too wide for a long.
  int precision = 0;
};

constexpr Spelling scalar_spellings[] = {
    {LogicalTypeId::BOOLEAN, Kind::boolean},
    {LogicalTypeId::TINYINT, Kind::int32, "connect.type", "int8"},
    {LogicalTypeId::SMALLINT, Kind::int32, "connect.type", "int16"},
    {LogicalTypeId::INTEGER, Kind::int32},
    {LogicalTypeId::BIGINT, Kind::int64},
    {LogicalTypeId::UTINYINT, Kind::int32, "weir.type", "uint8"},
    {LogicalTypeId::USMALLINT, Kind::int32, "weir.type", "uint16"},
    {LogicalTypeId::UINTEGER, Kind::int64, "weir.type", "uint32"},
    {LogicalTypeId::UBIGINT, Kind::bytes, "weir.type", "uint64", 20},
    {LogicalTypeId::HUGEINT, Kind::bytes, "weir.type", "int128", 39},
    {LogicalTypeId::FLOAT, Kind::float32},
    {LogicalTypeId::DOUBLE, Kind::float64},
    {LogicalTypeId::DECIMAL, Kind::bytes},
    {LogicalTypeId::VARCHAR, Kind::string},
    {LogicalTypeId::BLOB, Kind::bytes},
    {LogicalTypeId::DATE, Kind::int32, "logicalType", "date"},
    {LogicalTypeId::TIME, Kind::int64, "logicalType", "time-micros"},
    {LogicalTypeId::TIME_TZ, Kind::string, "weir.type", "timetz"},
    {LogicalTypeId::TIMESTAMP, Kind::int64, "logicalType", "local-timestamp-micros"},
    {LogicalTypeId::TIMESTAMP_NS, Kind::int64, "logicalType", "local-timestamp-nanos"},
    {LogicalTypeId::TIMESTAMP_TZ, Kind::int64, "logicalType", "timestamp-micros"},
    {LogicalTypeId::INTERVAL, Kind::fixed, "logicalType", "duration"},
    {LogicalTypeId::UUID, Kind::string, "logicalType", "uuid"},
};

/// A name that Avro allows, and that no other key gives: a byte that cannot stand becomes `_x` and
/// its two hexadecimal digits, as does an underscore that could be taken for the start of those.
std::string escape_name(ByteView key) {
  std::string name;
  for (size_t index = 0; index < key.size(); ++index) {
    const char byte = key[index];
    const ByteView rest = key.substr(index + 1);
    const bool mimics =
        rest.starts_with('x') &&
        (rest.size() == 1 ? index == 0
                          : absl::ascii_isdigit(rest[1]) || (rest[1] >= 'A' && rest[1] <= 'F'));
    if (absl::ascii_isalpha(byte) || (byte == '_' && !mimics) ||
        (absl::ascii_isdigit(byte) && index > 0)) {
      name += byte;
    } else {
      name += fmt::format("_x{:02X}", static_cast<uint8_t>(byte));
    }
  }
  return name.empty() ? "_x" : name;
}

void add_alias(const std::string& alias, const std::string& name,
               std::vector<std::string>& aliases) {
  if (alias != name && !std::ranges::contains(aliases, alias)) aliases.push_back(alias);
}

/// A scalar's encoding, as a schema spells it in a default.
Json spell_default(const Type& type, const Cell& cell, Bytes encoded) {
  if (type.kind == Kind::boolean || type.kind == Kind::float32 || type.kind == Kind::float64) {
    std::string text;
    render_cell(type, cell, text);
    return parse_json(text, 0).value();
  }
  const size_t size = encoded.size();
  encoded.append(max_varint_bytes, '\0');
  int64_t number = 0;
  const char* first = type.kind == Kind::fixed ? encoded.data() : read_long(encoded.data(), number);
  if (type.is_integer()) return Json::number(std::to_string(number));
  const ByteView bytes(first, encoded.data() + size);
  if (type.kind == Kind::string) return Json::string(bytes);
  std::string latin1;
  for (const uint8_t byte : bytes) {
    if (byte >= 0x80) latin1 += static_cast<char>(0xC0 | byte >> 6);
    latin1 += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
  }
  return Json::string(latin1);
}

/// Builds the types for some columns. `earlier` is always what stood in the same place in the
/// stream's earlier versions. Each call that builds a type returns null once it has set the fault.
class Describer {
 public:
  using Earlier = std::vector<const Type*>;

  explicit Describer(Fault& fault) : fault_(fault) {}

  /// Keeps new types from taking the names of those within `type`.
  void reserve_names(const Type& type) {
    if (type.is_named() && !reserved_.insert(std::string(type.short_name())).second) return;
    for (const Field& field : type.fields) reserve_names(*field.type);
    for (const Type* part : type.parts) reserve_names(*part);
  }

  Type* record_of(ByteView hint, std::span<const schema::Column> columns, const Earlier& earlier) {
    Type& type = add_named(Kind::record, hint, earlier);
    for (const schema::Column& column : columns) {
      if (add_field(column, earlier, type)) continue;
      fault_.in_field(column.key);
      return nullptr;
    }
    return &type;
  }

 private:
  Type& add(Kind kind) { return types_.emplace_back(Type{.kind = kind}); }

  Type& add_named(Kind kind, ByteView hint, const Earlier& earlier) {
    Type& type = add(kind);
    for (const Type* former : earlier) {
      if (former->kind == kind && !used_.contains(former->name)) type.name = former->name;
    }
    if (type.name.empty()) {
      const std::string stem = escape_name(hint.substr(0, 100));
      type.name = stem;
      for (int suffix = 2; std::ranges::contains(kind_names, type.name) || type.name == "error" ||
                           !reserved_.insert(type.name).second;
           ++suffix) {
        type.name = absl::StrCat(stem, "_", suffix);
      }
    }
    used_.insert(type.name);
    for (const Type* former : earlier) {
      if (former->kind == kind) add_alias(former->name, type.name, type.aliases);
    }
    return type;
  }

  bool add_field(const schema::Column& column, const Earlier& records, Type& record) {
    Field field{.name = escape_name(column.key)};
    if (field.name != column.key) field.properties.add("weir.name", Json::string(column.key));
    Json former_keys{.kind = Json::Kind::array};
    for (const std::string& key : column.former_keys) {
      add_alias(escape_name(key), field.name, field.aliases);
      former_keys.items.push_back(Json::string(key));
    }
    Earlier earlier;
    for (const Type* former : records) {
      for (const Field& candidate : former->fields) {
        const ByteView key = candidate.key();
        if (key != column.key && !std::ranges::contains(column.former_keys, key)) continue;
        earlier.push_back(&candidate.type->without_null());
        add_alias(candidate.name, field.name, field.aliases);
      }
    }
    if (field.aliases != column.former_keys) field.properties.add("weir.aliases", former_keys);

    field.type = type_of(column.key, column.type, earlier);
    if (field.type == nullptr) return false;
    const bool has_fallback = !column.fallback.IsNull();
    if (has_fallback || !column.is_required) {
      field.default_value = default_of(*field.type, column.fallback.DefaultCastAs(column.type));
      if (!field.default_value) return false;
    }
    // Before Avro 1.12, a union's default had to be of its first branch.
    if (!column.is_required) field.type = nullable(field.type, !has_fallback);
    record.places.emplace(field.name, record.fields.size());
    record.fields.push_back(std::move(field));
    return true;
  }

  const Type* nullable(const Type* type, bool is_null_first = true) {
    if (type == nullptr) return nullptr;
    Type& choice = add(Kind::choice);
    choice.parts = {&add(Kind::null), type};
    if (!is_null_first) std::ranges::reverse(choice.parts);
    return &choice;
  }

  const Type* type_of(ByteView hint, const LogicalType& column, const Earlier& earlier) {
    if (column.id() == LogicalTypeId::LIST || column.id() == LogicalTypeId::MAP) {
      return collection_of(hint, column, earlier);
    }
    if (column.id() != LogicalTypeId::STRUCT) return scalar_of(hint, column, earlier);
    std::vector<schema::Column> fields;
    for (const auto& [key, type] : duckdb::StructType::GetChildTypes(column)) {
      fields.push_back({key, type, false, duckdb::Value()});
    }
    return record_of(hint, fields, earlier);
  }

  const Type* collection_of(ByteView hint, const LogicalType& column, const Earlier& earlier) {
    Earlier parts;
    for (const Type* former : earlier) {
      for (const Type* part : former->parts) parts.push_back(&part->without_null());
    }
    Type& type = add(Kind::array);
    if (column.id() == LogicalTypeId::LIST) {
      type.parts = {nullable(type_of(hint, duckdb::ListType::GetChildType(column), parts))};
    } else if (duckdb::MapType::KeyType(column) == LogicalType::VARCHAR) {
      type.kind = Kind::map;
      type.parts = {nullable(type_of(hint, duckdb::MapType::ValueType(column), parts))};
    } else {
      const schema::Column entry[] = {
          {"key", duckdb::MapType::KeyType(column), true, duckdb::Value()},
          {"value", duckdb::MapType::ValueType(column), false, duckdb::Value()}};
      type.properties.add("logicalType", Json::string("map"));
      type.parts = {record_of(hint, entry, parts)};
    }
    if (type.parts[0] == nullptr) return nullptr;
    interpret(type);
    return &type;
  }

  const Type* scalar_of(ByteView hint, const LogicalType& column, const Earlier& earlier) {
    const Spelling* spelling = std::ranges::find(scalar_spellings, column.id(), &Spelling::column);
    if (spelling == std::end(scalar_spellings)) {
      fault_.set("Avro has no type for " + column.ToString());
      return nullptr;
    }
    const bool is_fixed = spelling->kind == Kind::fixed;
    Type& type = is_fixed ? add_named(Kind::fixed, hint, earlier) : add(spelling->kind);
    type.fixed_bytes = is_fixed ? 12 : 0;
    const bool is_decimal = column.id() == LogicalTypeId::DECIMAL;
    if (is_decimal || spelling->precision > 0) {
      const int precision =
          is_decimal ? duckdb::DecimalType::GetWidth(column) : spelling->precision;
      const int scale = is_decimal ? duckdb::DecimalType::GetScale(column) : 0;
      type.properties.add("logicalType", Json::string("decimal"));
      type.properties.add("precision", Json::number(std::to_string(precision)));
      type.properties.add("scale", Json::number(std::to_string(scale)));
    }
    if (!spelling->property.empty()) {
      type.properties.add(spelling->property, Json::string(spelling->annotation));
    }
    if (column.IsJSONType()) type.properties.add("weir.type", Json::string("json"));
    interpret(type);
    return &type;
  }

  std::optional<Json> default_of(const Type& declared, const duckdb::Value& value) {
    if (value.IsNull()) return Json{};
    const Type& type = declared.without_null();
    if (type.is_scalar()) {
      const duckdb::Vector vector(value);
      const Cell cell = load_cell(vector, 0);
      Bytes encoded;
      if (!write_cell(type, cell, encoded, fault_)) return std::nullopt;
      return spell_default(type, cell, std::move(encoded));
    }
    Json json{.kind = type.kind == Kind::array ? Json::Kind::array : Json::Kind::object};
    const bool is_record = type.kind == Kind::record;
    for (const duckdb::Value& child : is_record ? duckdb::StructValue::GetChildren(value)
                                                : duckdb::ListValue::GetChildren(value)) {
      const Field* field = is_record ? &type.fields[json.items.size()] : nullptr;
      const auto* entry =
          type.kind == Kind::map ? &duckdb::StructValue::GetChildren(child) : nullptr;
      std::optional<Json> item = default_of(is_record ? *field->type : *type.parts[0],
                                            entry != nullptr ? (*entry)[1] : child);
      if (!item) return std::nullopt;
      if (is_record) item->key = field->name;
      if (entry != nullptr) item->key = duckdb::StringValue::Get((*entry)[0]);
      json.items.push_back(std::move(*item));
    }
    return json;
  }

  Fault& fault_;
  std::deque<Type> types_;
  absl::flat_hash_set<std::string> reserved_;
  absl::flat_hash_set<std::string> used_;
};

}  // namespace

Result<std::string> describe(std::string_view name, std::span<const schema::Column> columns,
                             std::span<const schema::DefinitionHandle> earlier) {
  Fault fault;
  Describer describer(fault);
  Describer::Earlier roots;
  for (const schema::DefinitionHandle& version : earlier) {
    roots.push_back(&Definition::of(*version).root());
    describer.reserve_names(*roots.back());
  }
  std::string hint(name);
  std::ranges::replace_if(hint, std::not_fn(absl::ascii_isalnum), '_');
  const Type* root = describer.record_of(hint, columns, roots);
  if (root == nullptr) return fail(ErrorCode::unsupported, "{}", fault.message());
  for (const Type* writer : roots) {
    if (const auto objections = find_objections(*writer, *root); !objections.empty()) {
      return fail(ErrorCode::unsupported, "Avro could not read earlier records: {}", objections[0]);
    }
  }
  return to_text(*root, {});
}

}  // namespace weir::avro
