#include "protobuf/columns.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>

#include "schema/json_parser.hpp"

namespace weir::protobuf {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using duckdb::Value;

constexpr size_t max_expanded_fields = 5'000;
constexpr uint32_t max_decimal_digits = 38;

constexpr ByteView timestamp_message = ".google.protobuf.Timestamp";
constexpr Annotation annotations[] = {
    {"TINYINT", LogicalTypeId::TINYINT, "int32", Type::int32},
    {"SMALLINT", LogicalTypeId::SMALLINT, "int32", Type::int32},
    {"UTINYINT", LogicalTypeId::UTINYINT, "uint32", Type::uint32},
    {"USMALLINT", LogicalTypeId::USMALLINT, "uint32", Type::uint32},
    {"HUGEINT", LogicalTypeId::HUGEINT, ".confluent.type.Decimal", Type::message, Meaning::decimal},
    {"UUID", LogicalTypeId::UUID, "string", Type::string},
    {"JSON", LogicalTypeId::VARCHAR, "string", Type::string},
    {"TIMETZ", LogicalTypeId::TIME_TZ, "string", Type::string},
    {"TIMESTAMP", LogicalTypeId::TIMESTAMP, timestamp_message, Type::message, Meaning::timestamp},
    {"TIMESTAMP_S", LogicalTypeId::TIMESTAMP_SEC, timestamp_message, Type::message,
     Meaning::timestamp},
    {"TIMESTAMP_MS", LogicalTypeId::TIMESTAMP_MS, timestamp_message, Type::message,
     Meaning::timestamp},
    {"TIMESTAMP_NS", LogicalTypeId::TIMESTAMP_NS, timestamp_message, Type::message,
     Meaning::timestamp},
    {"INTERVAL", LogicalTypeId::INTERVAL, "", Type::message, Meaning::interval},
};

LogicalType scalar_type(Type type) {
  switch (type) {
    case Type::float64:
      return LogicalType::DOUBLE;
    case Type::float32:
      return LogicalType::FLOAT;
    case Type::int64:
    case Type::sint64:
    case Type::sfixed64:
      return LogicalType::BIGINT;
    case Type::uint64:
    case Type::fixed64:
      return LogicalType::UBIGINT;
    case Type::int32:
    case Type::sint32:
    case Type::sfixed32:
      return LogicalType::INTEGER;
    case Type::uint32:
    case Type::fixed32:
      return LogicalType::UINTEGER;
    case Type::boolean:
      return LogicalType::BOOLEAN;
    case Type::bytes:
      return LogicalType::BLOB;
    default:
      return LogicalType::VARCHAR;
  }
}

/// Without a precision, each value has a scale of its own, which only text can hold.
LogicalType decimal_type(const Field& field) {
  uint32_t precision = 0;
  uint32_t scale = 0;
  const ByteView scale_text = field.parameter(parameter::scale);
  if (!absl::SimpleAtoi(field.parameter(parameter::precision), &precision) ||
      (!scale_text.empty() && !absl::SimpleAtoi(scale_text, &scale)) || precision == 0 ||
      precision > max_decimal_digits || scale > precision) {
    return LogicalType::VARCHAR;
  }
  return LogicalType::DECIMAL(precision, scale);
}

Result<LogicalType> leaf_type(const Field& field) {
  const ByteView name = field.parameter(parameter::type);
  if (name.empty()) return natural_type(field);
  const auto* const found = std::ranges::find(annotations, name, &Annotation::name);
  if (found == std::end(annotations) || found->type != field.type ||
      found->meaning != field.meaning) {
    return fail(ErrorCode::invalid_argument, "field {} cannot have the {} that it names",
                field.name, parameter::type);
  }
  return name == "JSON" ? LogicalType::JSON() : LogicalType(found->id);
}

Result<Value> parse_value(const Field& field, ByteView text, const LogicalType& type) {
  Value value;
  std::string error;
  if (schema::is_utf8(text) && Value(std::string(text)).DefaultTryCastAs(type, value, &error)) {
    return value;
  }
  return fail(ErrorCode::invalid_argument, "the default of field {} is not a {}", field.name,
              type.ToString());
}

/// What Protobuf's own libraries give for a field that is not set, unless that is only a stand-in.
Result<Value> unset_value(const Field& field, const LogicalType& type, bool may_mark_nulls) {
  if (field.is_repeated()) {
    if (may_mark_nulls) return Value(type);
    return field.is_map ? Value::MAP(duckdb::MapType::KeyType(type),
                                     duckdb::MapType::ValueType(type), {}, {})
                        : Value::LIST(duckdb::ListType::GetChildType(type), {});
  }
  const bool has_default = !field.has_presence || (field.declares_default && field.oneof < 0);
  if (field.message != nullptr || !has_default) return Value(type);
  if (field.type == Type::bytes) return Value::BLOB_RAW(field.default_text);
  // An empty string is not a UUID, for one.
  if (field.type == Type::string && !field.declares_default && type != LogicalType::VARCHAR) {
    return Value(type);
  }
  return parse_value(field, field.default_text, type);
}

class Expansion {
 public:
  Expansion(Table& table, const Limits& limits) : table_(table), limits_(limits) {}

  Result<std::vector<Node>> fields_of(const Message& message) {
    path_.push_back(&message);
    std::vector<Node> nodes;
    for (const Field& field : message.fields) {
      if (&field == message.nulls) continue;
      WEIR_LET(node, member(field, message.nulls != nullptr));
      nodes.push_back(std::move(node));
    }
    path_.pop_back();
    return nodes;
  }

 private:
  Result<Node> member(const Field& field, bool may_mark_nulls) {
    if (++fields_ > max_expanded_fields || path_.size() > limits_.max_nesting) {
      return fail(ErrorCode::limit_exceeded,
                  "at field {}, the schema's columns pass {} fields or {} levels of nesting",
                  field.name, max_expanded_fields, limits_.max_nesting);
    }
    for (const auto& [key, text] : field.parameters) {
      if (schema::is_utf8(text)) continue;
      return fail(ErrorCode::invalid_argument, "an option of field {} is not UTF-8", field.name);
    }
    WEIR_LET(node, field.is_repeated() ? collection(field) : value(field));
    node.field = &field;
    node.unset = Value(node.type);
    const bool is_declared_required = field.parameter(parameter::required) == "true";
    if (!is_declared_required) {
      WEIR_LET(unset, unset_value(field, node.type, may_mark_nulls));
      node.unset = std::move(unset);
    }
    node.is_required =
        is_declared_required || field.label == Label::required || !node.unset.IsNull();
    node.fallback = node.unset;
    if (field.parameters.contains(parameter::fallback)) {
      WEIR_LET(fallback, parse_value(field, field.parameter(parameter::fallback), node.type));
      node.fallback = std::move(fallback);
    }
    return node;
  }

  Result<Node> collection(const Field& field) {
    Node node{.content = &field};
    if (!field.is_map) {
      WEIR_LET(element, value(field));
      node.type = LogicalType::LIST(element.type);
      node.parts.push_back(std::move(element));
      return node;
    }
    // A map is never what recurs: its values do.
    WEIR_LET(parts, fields_of(*field.message));
    if (parts.size() != 2) {
      return fail(ErrorCode::invalid_argument, "map {} needs a key and a value", field.name);
    }
    parts[0].is_required = true;
    node.type = LogicalType::MAP(parts[0].type, parts[1].type);
    node.parts = std::move(parts);
    return node;
  }

  Result<Node> value(const Field& field) {
    if (field.meaning != Meaning::record && field.meaning != Meaning::box) {
      WEIR_LET(type, leaf_type(field));
      return Node{.type = type, .content = &field};
    }
    Node json{.type = LogicalType::JSON(), .content = &field};
    if (std::ranges::contains(path_, field.message)) return json;
    WEIR_LET(parts, fields_of(*field.message));
    if (parts.empty()) return json;
    if (field.meaning == Meaning::box) return std::move(parts[0]);
    duckdb::child_list_t<LogicalType> children;
    for (const Node& part : parts) children.emplace_back(part.field->key(), part.type);
    return Node{.type = schema::make_struct_type(std::move(children), table_.spellings),
                .content = &field,
                .parts = std::move(parts)};
  }

  Table& table_;
  const Limits& limits_;
  std::vector<const Message*> path_;
  size_t fields_ = 0;
};

schema::Column column_of(const Node& node) {
  schema::Column column{std::string(node.field->key()), node.type, node.is_required, node.fallback};
  for (size_t count = 0;; ++count) {
    const auto former = node.field->parameters.find(parameter::former_name + std::to_string(count));
    if (former == node.field->parameters.end()) return column;
    column.former_keys.push_back(former->second);
  }
}

}  // namespace

LogicalType natural_type(const Field& field) {
  switch (field.meaning) {
    case Meaning::scalar:
      return scalar_type(field.type);
    case Meaning::timestamp:
      return LogicalType::TIMESTAMP_TZ;
    case Meaning::duration:
    case Meaning::interval:
      return LogicalType::INTERVAL;
    case Meaning::date:
      return LogicalType::DATE;
    case Meaning::time_of_day:
      return LogicalType::TIME;
    case Meaning::decimal:
      return decimal_type(field);
    default:
      return LogicalType::JSON();
  }
}

const Annotation* annotation_for(const LogicalType& type) {
  if (type.id() == LogicalTypeId::VARCHAR && !type.IsJSONType()) return nullptr;
  const auto* const found = std::ranges::find(annotations, type.id(), &Annotation::id);
  return found == std::end(annotations) ? nullptr : found;
}

Result<Table> make_table(const Message* message, const Limits& limits) {
  Table table{.message = message};
  if (message != nullptr) {
    WEIR_LET(nodes, Expansion(table, limits).fields_of(*message));
    table.root.parts = std::move(nodes);
  }
  for (const Node& node : table.root.parts) table.columns.push_back(column_of(node));
  if (table.columns.empty()) {
    table.is_record = false;
    table.columns.push_back({"value", LogicalType::JSON(), true, Value(LogicalType::JSON())});
  }
  for (const schema::Column& column : table.columns) table.types.push_back(column.type);
  return table;
}

}  // namespace weir::protobuf
