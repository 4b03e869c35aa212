#include "avro/text.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace weir::avro {
namespace {

Json list_of(const std::vector<std::string>& names) {
  Json list{.kind = Json::Kind::array};
  for (const std::string& name : names) list.items.push_back(Json::string(name));
  return list;
}

class SchemaPrinter {
 public:
  SchemaPrinter(const Names& known, bool is_normalized)
      : known_(known), is_normalized_(is_normalized) {}

  Json print(const Type& type, ByteView space) {
    Json json;
    if (type.kind == Kind::choice) {
      json.kind = Json::Kind::array;
      for (const Type* branch : type.parts) json.items.push_back(print(*branch, space));
      return json;
    }
    if (type.is_named() && (known_.contains(type.name) || !printed_.insert(type.name).second)) {
      return Json::string(mention(type.name, space));
    }
    json.add("type",
             Json::string(type.is_error ? "error" : kind_names[std::to_underlying(type.kind)]));
    if (type.is_named()) return print_named(type, space, std::move(json));
    if (type.is_scalar() && type.properties.items.empty()) return json.items[0];
    if (!type.is_scalar()) {
      json.add(type.kind == Kind::array ? "items" : "values", print(*type.parts[0], space));
    }
    add_properties(type.properties, {}, json);
    return json;
  }

 private:
  [[nodiscard]] std::string mention(const std::string& name, ByteView space) const {
    if (namespace_of(name) == space) return std::string(without_namespace(name));
    // A name with no namespace is looked up in the enclosing one first.
    const std::string rival = std::string(space) + "." + name;
    const bool is_hidden = known_.contains(rival) || printed_.contains(rival);
    return is_hidden && !name.contains('.') ? "." + name : name;
  }

  Json print_named(const Type& type, ByteView outer_space, Json json) {
    const ByteView space = namespace_of(type.name);
    json.add("name", Json::string(type.short_name()));
    if (space != outer_space) json.add("namespace", Json::string(space));
    copy_member(type.properties, "doc", json);
    if (type.kind == Kind::record) {
      Json fields{.kind = Json::Kind::array};
      for (const Field& field : type.fields) fields.items.push_back(print_field(field, space));
      json.add("fields", std::move(fields));
    } else if (type.kind == Kind::enumeration) {
      json.add("symbols", list_of(type.symbols));
      if (type.default_symbol)
        json.add("default", Json::string(type.symbols[*type.default_symbol]));
    } else {
      json.add("size", Json::number(std::to_string(type.fixed_bytes)));
    }
    add_properties(type.properties, {"doc"}, json);
    std::vector<std::string> aliases;
    for (const std::string& alias : type.aliases) {
      const ByteView alias_space = namespace_of(alias);
      aliases.push_back(alias_space == space  ? std::string(without_namespace(alias))
                        : alias_space.empty() ? "." + alias
                                              : alias);
    }
    add_aliases(std::move(aliases), json);
    return json;
  }

  Json print_field(const Field& field, ByteView space) {
    Json json;
    json.add("name", Json::string(field.name));
    json.add("type", print(*field.type, space));
    copy_member(field.properties, "doc", json);
    if (field.default_value) json.add("default", normalize(*field.default_value));
    copy_member(field.properties, "order", json);
    add_aliases(field.aliases, json);
    add_properties(field.properties, {"doc", "order"}, json);
    return json;
  }

  [[nodiscard]] Json normalize(Json json) const {
    if (is_normalized_) json.sort_members();
    return json;
  }

  static void copy_member(const Json& from, ByteView key, Json& to) {
    const Json* member = from.find(key);
    if (member != nullptr && !member->is(Json::Kind::null)) to.add(key, *member);
  }

  void add_properties(const Json& properties, std::initializer_list<ByteView> placed,
                      Json& to) const {
    Json ordered = normalize(properties);
    for (Json& property : ordered.items) {
      if (!std::ranges::contains(placed, property.key)) to.items.push_back(std::move(property));
    }
  }

  void add_aliases(std::vector<std::string> aliases, Json& to) const {
    if (is_normalized_) std::ranges::sort(aliases);
    if (!aliases.empty()) to.add("aliases", list_of(aliases));
  }

  const Names& known_;
  const bool is_normalized_;
  absl::flat_hash_set<ByteView> printed_;
};

}  // namespace

std::string to_text(const Type& type, const Names& known, bool is_normalized) {
  std::string text;
  SchemaPrinter(known, is_normalized).print(type, "").write(text);
  return text;
}

}  // namespace weir::avro
