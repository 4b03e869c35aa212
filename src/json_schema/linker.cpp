#include "json_schema/linker.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <filesystem>

#include "json_schema/field.hpp"
#include "json_schema/keywords.hpp"

namespace weir::json_schema {
namespace {

constexpr size_t max_address_bytes = 512;

/// What a keyword's value is.
enum class Form {
  schema,
  schemas,
  schema_or_schemas,
  schema_by_name,
  schema_or_names_by_name,
  names,
  type,
  count,
  number,
  positive,
  bound,
  string,
  boolean,
  values,
  value,
};

std::optional<Form> form_of(ByteView keyword) {
  static const auto forms = [] {
    const std::pair<Form, ByteView> groups[] = {
        {Form::schema,
         "additionalItems additionalProperties contains contentSchema else if not propertyNames "
         "then unevaluatedItems unevaluatedProperties"},
        {Form::schemas, "allOf anyOf oneOf prefixItems"},
        {Form::schema_or_schemas, "items"},
        {Form::schema_by_name, "$defs definitions dependentSchemas patternProperties properties"},
        {Form::schema_or_names_by_name, "dependencies dependentRequired"},
        {Form::names, "required"},
        {Form::type, "type"},
        {Form::count,
         "maxContains maxItems maxLength maxProperties minContains minItems minLength "
         "minProperties"},
        {Form::number, "maximum minimum"},
        {Form::positive, "multipleOf"},
        {Form::bound, "exclusiveMaximum exclusiveMinimum"},
        {Form::string, "$anchor $dynamicRef $id $recursiveRef $ref $schema format pattern"},
        {Form::boolean, "uniqueItems"},
        {Form::values, "enum"},
        {Form::value, "const default examples"}};
    absl::flat_hash_map<ByteView, Form> table;
    for (const auto& [form, keywords] : groups) {
      for (const ByteView name : absl::StrSplit(keywords, ' ')) table.emplace(name, form);
    }
    return table;
  }();
  const auto found = forms.find(keyword);
  return found == forms.end() ? std::nullopt : std::optional(found->second);
}

bool is_names(const Node& node) {
  return node.is(array_type) &&
         std::ranges::all_of(node.items, [](const Node& name) { return name.is(string_type); });
}

/// What the value should have been, if it is not. The schemas inside it are not looked at.
std::optional<ByteView> misfit(const Node& value, Form form) {
  const auto unless = [](bool fits, ByteView wanted) {
    return fits ? std::nullopt : std::optional(wanted);
  };
  const auto is_type = [](const Node& name) { return types_named(name) != 0; };
  switch (form) {
    case Form::schemas:
      return unless(value.is(array_type) && !value.items.empty(), "an array of schemas");
    case Form::schema_by_name:
    case Form::schema_or_names_by_name:
      return unless(value.is(object_type), "an object");
    case Form::names:
      return unless(is_names(value), "an array of strings");
    case Form::type:
      return unless(is_type(value) || (is_names(value) && !value.items.empty() &&
                                       std::ranges::all_of(value.items, is_type)),
                    "null, boolean, integer, number, string, array, object, or an array of those");
    case Form::count:
      return unless(value.is(integer_type) && value.approximation() >= 0, "a count");
    case Form::number:
      return unless(value.is(number_types), "a number");
    case Form::positive:
      return unless(value.is(number_types) && value.approximation() > 0, "a number above 0");
    case Form::bound:
      return unless(value.is(number_types | boolean_type), "a number");
    case Form::string:
      return unless(value.is(string_type), "a string");
    case Form::boolean:
      return unless(value.is(boolean_type), "true or false");
    case Form::values:
      return unless(value.is(array_type), "an array");
    default:
      return std::nullopt;
  }
}

/// The address that `relative`, which has no fragment, stands for at `base`.
std::string join_addresses(ByteView base, ByteView relative) {
  if (relative.empty()) return std::string(base);
  if (relative.find(':') < relative.find('/')) return std::string(relative);
  const size_t scheme = base.find("://");
  const size_t path =
      scheme == ByteView::npos ? 0 : std::min(base.find('/', scheme + 3), base.size());
  const std::filesystem::path own = path > 0 && path == base.size() ? "/" : base.substr(path);
  return std::string(base.substr(0, path)) +
         (own.parent_path() / relative).lexically_normal().string();
}

std::string unescape_fragment(ByteView fragment) {
  std::string text;
  for (size_t place = 0; place < fragment.size(); ++place) {
    std::string byte;
    const bool is_escape =
        fragment[place] == '%' && absl::HexStringToBytes(fragment.substr(place + 1, 2), &byte);
    text += is_escape ? byte : std::string(1, fragment[place]);
    if (is_escape) place += 2;
  }
  return text;
}

const Node* follow_pointer(const Node* node, ByteView pointer) {
  for (const ByteView step : absl::StrSplit(pointer.substr(1), '/')) {
    size_t index = 0;
    if (node->is(array_type) && absl::SimpleAtoi(step, &index) && index < node->items.size()) {
      node = &node->items[index];
    } else {
      node = node->find(absl::StrReplaceAll(step, {{"~1", "/"}, {"~0", "~"}}));
    }
    if (node == nullptr) break;
  }
  return node;
}

class Linker {
 public:
  explicit Linker(std::span<const Import> imports) : imports_(imports) {}

  Result<Addresses> run(Node& root) {
    addresses_[""] = &root;
    WEIR_TRY(visit(root, "", true));
    for (const Import& import : imports_) {
      for (const std::string& address :
           {std::string(import.name), join_addresses(root_base_, import.name)}) {
        documents_.try_emplace(address, &import);
      }
      const ByteView id = import.root->string("$id");
      if (!id.empty()) documents_.try_emplace(id.substr(0, id.find('#')), &import);
    }
    for (const Pending& pending : pending_) {
      pending.schema->target = resolve(pending);
      if (pending.schema->target == nullptr && pending.is_checked) {
        return fail(ErrorCode::invalid_argument,
                    "$ref {} leads to no schema in this text or its references, and nothing is "
                    "fetched; register that schema and name it as a reference",
                    quote(excerpt(pending.address)));
      }
    }
    WEIR_TRY(refuse_loops());
    return std::move(addresses_);
  }

 private:
  struct Pending {
    Node* schema;
    ByteView base;
    ByteView address;
    bool is_checked;
  };

  /// What is under an unknown keyword is not checked, but a `$ref` may lead into it.
  Status visit(Node& schema, ByteView base, bool is_checked) {
    if (!schema.is(object_type)) {
      if (schema.is(boolean_type) || !is_checked) return {};
      return refuse("a schema, which is an object or a boolean");
    }
    if (is_checked) {
      WEIR_LET(own, name(schema, base));
      base = own;
    }
    for (const ByteView keyword : {"$ref", "$dynamicRef", "$recursiveRef"}) {
      if (!schema[keyword].is(string_type)) continue;
      pending_.push_back({&schema, base, schema[keyword].text, is_checked});
      break;
    }
    for (Node& value : schema.items) {
      path_.emplace_back(excerpt(value.key));
      WEIR_TRY(is_checked ? visit_keyword(value, base) : visit_unknown(value, base));
      path_.pop_back();
    }
    return {};
  }

  Status visit_unknown(Node& value, ByteView base) {
    if (!value.is(array_type)) return visit(value, base, false);
    for (Node& element : value.items) WEIR_TRY(visit(element, base, false));
    return {};
  }

  Status visit_keyword(Node& value, ByteView base) {
    const std::optional<Form> form = form_of(value.key);
    if (!form) return visit_unknown(value, base);
    if (const std::optional<ByteView> wanted = misfit(value, *form)) return refuse(*wanted);
    value.is_set = form == Form::names || form == Form::type || form == Form::values;
    if (form == Form::schema || (form == Form::schema_or_schemas && !value.is(array_type))) {
      return visit(value, base, true);
    }
    if (form > Form::schema_or_names_by_name) return {};
    for (Node& item : value.items) {
      if (form == Form::schema_or_names_by_name && is_names(item)) continue;
      path_.push_back(value.is(array_type) ? std::to_string(&item - value.items.data())
                                           : excerpt(item.key));
      WEIR_TRY(visit(item, base, true));
      path_.pop_back();
    }
    return {};
  }

  /// Notes the addresses that the schema gives itself, and returns its base.
  Result<ByteView> name(const Node& schema, ByteView base) {
    const ByteView id = schema.find("$id") != nullptr ? schema.string("$id") : schema.string("id");
    const size_t hash = std::min(id.find('#'), id.size());
    if (hash > 0) {
      base = bases_.emplace_back(join_addresses(base, id.substr(0, hash)));
      if (base.size() > max_address_bytes) return refuse("a schema with a shorter $id");
      if (path_.empty()) root_base_ = base;
      addresses_.try_emplace(base, &schema);
    }
    for (const ByteView anchor : {id.substr(std::min(hash + 1, id.size())),
                                  schema.string("$anchor"), schema.string("$dynamicAnchor")}) {
      if (anchor.empty()) continue;
      addresses_.try_emplace(std::string(base) + "#" + std::string(anchor), &schema);
      addresses_.try_emplace("#" + std::string(anchor), &schema);
    }
    return base;
  }

  [[nodiscard]] const Node* resolve(const Pending& pending) const {
    const size_t hash = std::min(pending.address.find('#'), pending.address.size());
    const ByteView written = pending.address.substr(0, hash);
    const std::string fragment = unescape_fragment(pending.address.substr(hash));
    const auto look_in = [&](const Addresses& addresses, const std::string& address) {
      const bool is_anchor = fragment.size() > 1 && fragment[1] != '/';
      const auto found = addresses.find(is_anchor ? address + fragment : address);
      const Node* node = found == addresses.end() ? nullptr : found->second;
      if (node != nullptr && fragment.starts_with("#/")) {
        node = follow_pointer(node, ByteView(fragment).substr(1));
      }
      return node != nullptr && node->is(object_type | boolean_type) ? node : nullptr;
    };
    // Generators often give a nested schema an id and still point from the document's root.
    for (const std::string& address :
         {join_addresses(pending.base, written), std::string(written)}) {
      if (const Node* const own = look_in(addresses_, address)) return own;
      if (const auto found = documents_.find(address); found != documents_.end()) {
        return look_in(*found->second->addresses, "");
      }
    }
    return nullptr;
  }

  [[nodiscard]] Status refuse_loops() const {
    absl::flat_hash_map<const Node*, const Pending*> reached_from;
    for (const Pending& pending : pending_) {
      for (const Node* node = pending.schema; node != nullptr; node = node->target) {
        const auto [first, is_new] = reached_from.try_emplace(node, &pending);
        if (is_new) continue;
        if (first->second != &pending) break;
        return fail(ErrorCode::invalid_argument, "$ref {} leads only back to itself",
                    quote(excerpt(pending.address)));
      }
    }
    return {};
  }

  [[nodiscard]] std::unexpected<Error> refuse(ByteView wanted) const {
    std::string place = "#";
    for (const std::string& step : path_) place += "/" + step;
    return fail(ErrorCode::invalid_argument, "{} must be {}", quote(place), wanted);
  }

  std::span<const Import> imports_;
  absl::flat_hash_map<std::string, const Import*> documents_;
  Addresses addresses_;
  std::deque<std::string> bases_;
  ByteView root_base_;
  std::vector<Pending> pending_;
  std::vector<std::string> path_;
};

}  // namespace

Result<Addresses> link(Node& root, std::span<const Import> imports) {
  return Linker(imports).run(root);
}

}  // namespace weir::json_schema
