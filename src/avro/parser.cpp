#include "avro/parser.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "avro/json_encoder.hpp"
#include "record/compression.hpp"

namespace weir::avro {
namespace {

/// For all the defaults of a schema.
constexpr size_t max_default_steps = 4 * mib;
/// Every type in a namespace repeats it, and every fault may quote a path of names.
constexpr size_t max_name_bytes = 1000;

/// An object's members, but for those that `taken` names. Of a repeated key, the last counts.
Json other_members(const Json& object, std::initializer_list<ByteView> taken) {
  Json others{.kind = Json::Kind::object};
  absl::flat_hash_set<ByteView> seen(taken);
  for (auto member = object.items.rbegin(); member != object.items.rend(); ++member) {
    if (seen.insert(member->key).second) others.items.push_back(*member);
  }
  std::ranges::reverse(others.items);
  return others;
}

std::string qualify(ByteView name, ByteView space) {
  if (name.starts_with('.')) return std::string(name.substr(1));
  if (name.contains('.') || space.empty()) return std::string(name);
  return absl::StrCat(space, ".", name);
}

/// Each call that builds a type returns null once it has set the fault.
class SchemaParser {
 public:
  SchemaParser(Graph& graph, Fault& fault) : graph_(graph), fault_(fault) {}

  const Type* parse(const Json& json, ByteView space) {
    if (json.is(Json::Kind::string)) return by_name(json.text, space);
    if (json.is(Json::Kind::array)) return choice(json, space);
    const ByteView kind = json.string_at("type");
    if (kind.empty()) {
      return refuse("a type is a name, a list of branches, or an object whose \"type\" is a name");
    }
    if (kind == "record" || kind == "error") return structure(json, space);
    if (kind == "enum") return enumeration(json, space);
    if (kind == "fixed") return fixed(json, space);
    if (kind == "array") return collection(Kind::array, "items", json, space);
    if (kind == "map") return collection(Kind::map, "values", json, space);
    const std::optional<Kind> primitive = find_primitive(kind);
    if (!primitive) return by_name(kind, space);
    return finish(add(*primitive), other_members(json, {"type"}));
  }

  /// Comes last, since a default may be of a record that was still open when its field was read.
  bool encode_defaults(size_t max_nesting) {
    JsonEncoder encoder(JsonEncoder::Style::defaults, max_nesting, max_default_steps, fault_);
    for (Type& type : graph_.types) {
      for (Field& field : type.fields) {
        if (!field.default_value) continue;
        if (!encoder.write(*field.type, *field.default_value, field.padded_default)) {
          return fault_.set(absl::StrCat("the default of field \"", field.name, "\" of ",
                                         type.label(), " is wrong: ", fault_.message()));
        }
        field.padded_default.append(record::read_padding_bytes, '\0');
      }
    }
    return true;
  }

 private:
  template <typename... Pieces>
  std::nullptr_t refuse(const Pieces&... pieces) {
    fault_.set(absl::StrCat(pieces...));
    return nullptr;
  }

  Type& add(Kind kind) { return graph_.types.emplace_back(Type{.kind = kind}); }

  static const Type* finish(Type& type, Json properties) {
    type.properties = std::move(properties);
    interpret(type);
    return &type;
  }

  bool check_name(ByteView name) {
    if (name.size() > max_name_bytes) {
      return fault_.set(absl::StrCat("a name is longer than ", max_name_bytes, " bytes"));
    }
    return is_valid_name(name) ||
           fault_.set(absl::StrCat("\"", name,
                                   "\" is not a name: use letters, digits and underscores, and "
                                   "start with no digit"));
  }

  const Type* by_name(ByteView name, ByteView space) {
    if (const std::optional<Kind> kind = find_primitive(name)) {
      const Type*& shared = primitives_[std::to_underlying(*kind)];
      if (shared == nullptr) shared = finish(add(*kind), {});
      return shared;
    }
    auto found = graph_.names.find(qualify(name, space));
    if (found == graph_.names.end()) found = graph_.names.find(name);
    if (found != graph_.names.end()) return found->second;
    return refuse("the type \"", name, "\" is not defined before its use, or by a reference");
  }

  bool read_aliases(const Json& json, ByteView space, std::vector<std::string>& aliases) {
    const Json* list = json.find("aliases");
    if (list == nullptr) return true;
    const auto is_alias = [](const Json& item) { return item.is(Json::Kind::string); };
    if (!list->is(Json::Kind::array) || !std::ranges::all_of(list->items, is_alias)) {
      return fault_.set("\"aliases\" must be a list of names");
    }
    for (const Json& alias : list->items) {
      aliases.push_back(qualify(alias.text, space));
      if (aliases.back().starts_with('.')) return fault_.set("an alias starts with two dots");
    }
    return true;
  }

  Type* define(Kind kind, const Json& json, ByteView space) {
    Type& type = add(kind);
    const ByteView name = json.string_at("name");
    if (name.empty()) return refuse("each ", type.label(), " needs a \"name\"");
    const Json* own_space = json.find("namespace");
    if (own_space != nullptr && own_space->is(Json::Kind::string)) space = own_space->text;
    type.name = qualify(name, space);
    if (type.name.size() > max_name_bytes && !check_name(type.name)) return nullptr;
    for (const ByteView part : absl::StrSplit(type.name, '.')) {
      if (!check_name(part)) return nullptr;
    }
    if (find_primitive(type.short_name())) return refuse("\"", name, "\" names a primitive type");
    if (!graph_.names.emplace(type.name, &type).second) {
      return refuse("the type \"", type.name, "\" is defined twice");
    }
    return read_aliases(json, namespace_of(type.name), type.aliases) ? &type : nullptr;
  }

  bool read_field(const Json& json, Type& record) {
    Field field{.name = std::string(json.string_at("name"))};
    if (!check_name(field.name)) return false;
    if (!record.places.emplace(field.name, record.fields.size()).second) {
      return fault_.set(record.label() + " has two fields of that name");
    }
    const Json* type = json.find("type");
    if (type == nullptr) return fault_.set("it needs a \"type\"");
    field.type = parse(*type, namespace_of(record.name));
    if (field.type == nullptr || !read_aliases(json, "", field.aliases)) return false;
    if (const Json* value = json.find("default")) field.default_value = *value;
    const std::string order = absl::AsciiStrToLower(json.string_at("order"));
    if (json.find("order") != nullptr && order != "ascending" && order != "descending" &&
        order != "ignore") {
      return fault_.set("\"order\" must be ascending, descending or ignore");
    }
    field.properties = other_members(json, {"name", "type", "aliases", "default", "order"});
    if (order == "descending" || order == "ignore") {
      field.properties.add("order", Json::string(order));
    }
    record.fields.push_back(std::move(field));
    return true;
  }

  const Type* structure(const Json& json, ByteView space) {
    Type* type = define(Kind::record, json, space);
    if (type == nullptr) return nullptr;
    const Json* fields = json.find("fields");
    if (fields == nullptr || !fields->is(Json::Kind::array)) {
      return refuse(type->label(), " needs a list of \"fields\"");
    }
    for (const Json& field : fields->items) {
      if (read_field(field, *type)) continue;
      fault_.in_field(field.string_at("name"));
      return nullptr;
    }
    type->is_empty =
        std::ranges::all_of(type->fields, [](const Field& field) { return field.type->is_empty; });
    type->is_error = json.string_at("type") == "error";
    return finish(*type, other_members(json, {"type", "name", "namespace", "aliases", "fields"}));
  }

  const Type* enumeration(const Json& json, ByteView space) {
    Type* type = define(Kind::enumeration, json, space);
    if (type == nullptr) return nullptr;
    const Json* symbols = json.find("symbols");
    if (symbols == nullptr || !symbols->is(Json::Kind::array)) {
      return refuse(type->label(), " needs a list of \"symbols\"");
    }
    for (const Json& symbol : symbols->items) {
      if (!symbol.is(Json::Kind::string)) return refuse("a symbol must be a string");
      if (!check_name(symbol.text)) return nullptr;
      if (!type->places.emplace(symbol.text, type->symbols.size()).second) {
        return refuse(type->label(), " has the symbol ", symbol.text, " twice");
      }
      type->symbols.push_back(symbol.text);
    }
    if (const Json* given = json.find("default"); given && !given->is(Json::Kind::null)) {
      const auto place = type->places.find(json.string_at("default"));
      if (place == type->places.end()) {
        return refuse("the default of ", type->label(), " is not one of its symbols");
      }
      type->default_symbol = place->second;
    }
    return finish(
        *type, other_members(json, {"type", "name", "namespace", "aliases", "symbols", "default"}));
  }

  const Type* fixed(const Json& json, ByteView space) {
    Type* type = define(Kind::fixed, json, space);
    if (type == nullptr) return nullptr;
    const int32_t size = json.count_at("size");
    if (size < 0) return refuse("fixed ", type->name, " needs a \"size\" from 0 to ", INT32_MAX);
    type->fixed_bytes = size;
    return finish(*type, other_members(json, {"type", "name", "namespace", "aliases", "size"}));
  }

  const Type* collection(Kind kind, ByteView key, const Json& json, ByteView space) {
    Type& type = add(kind);
    const Json* part = json.find(key);
    if (part == nullptr) return refuse("each ", type.label(), " needs \"", key, "\"");
    type.parts.push_back(parse(*part, space));
    return type.parts[0] != nullptr ? finish(type, other_members(json, {"type", key})) : nullptr;
  }

  const Type* choice(const Json& json, ByteView space) {
    Type& type = add(Kind::choice);
    absl::flat_hash_set<std::pair<Kind, ByteView>> seen;
    for (const Json& item : json.items) {
      const Type* branch = parse(item, space);
      if (branch == nullptr) return nullptr;
      if (branch->kind == Kind::choice) return refuse("a union cannot be a branch of a union");
      if (!seen.emplace(branch->kind, branch->name).second) {
        return refuse("a union has ", branch->short_name(), " twice");
      }
      type.parts.push_back(branch);
    }
    return &type;
  }

  Graph& graph_;
  Fault& fault_;
  std::array<const Type*, std::to_underlying(Kind::fixed)> primitives_{};
};

}  // namespace

bool is_valid_name(ByteView name) {
  // Java's parser, which registries use, takes the letters of any script.
  const auto is_allowed = [](char byte) {
    return absl::ascii_isalnum(byte) || byte == '_' || !absl::ascii_isascii(byte);
  };
  return !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, is_allowed);
}

std::optional<Kind> find_primitive(ByteView name) {
  const auto kind = static_cast<Kind>(std::ranges::find(kind_names, name) - kind_names.begin());
  return kind < Kind::fixed ? std::optional(kind) : std::nullopt;
}

Result<Graph> parse_graph(ByteView text, const Names& known, size_t max_nesting) {
  // A nested record takes an object, its list of fields, a field, and perhaps a union.
  WEIR_LET(json, parse_json(text, 4 * (max_nesting + 1)));
  Graph graph{.names = known};
  Fault fault;
  SchemaParser parser(graph, fault);
  graph.root = parser.parse(json, "");
  if (graph.root == nullptr || !parser.encode_defaults(max_nesting)) {
    return fail(ErrorCode::invalid_argument, "{}", fault.message());
  }
  return graph;
}

}  // namespace weir::avro
