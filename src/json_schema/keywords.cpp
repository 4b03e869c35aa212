#include "json_schema/keywords.hpp"

#include <re2/re2.h>

#include <cmath>

namespace weir::json_schema {
namespace {

struct NamedTypes {
  ByteView name;
  Types types;
  ByteView article;
};

constexpr NamedTypes type_names[] = {
    {"object", object_type, "an "},   {"array", array_type, "an "},
    {"string", string_type, "a "},    {"number", number_types, "a "},
    {"integer", integer_type, "an "}, {"boolean", boolean_type, "a "},
    {"null", null_type, ""}};

constexpr size_t max_compiled_patterns = 256;

}  // namespace

Types types_named(const Node& name) {
  const auto* const found = std::ranges::find(type_names, name.text, &NamedTypes::name);
  return name.is(string_type) && found != std::end(type_names) ? found->types : 0;
}

std::string names_of(Types types) {
  std::string names;
  const auto add = [&](const std::string& name) { names += (names.empty() ? "" : " or ") + name; };
  for (const NamedTypes& named : type_names) {
    if ((types & named.types) != named.types) continue;
    add(std::string(named.article) + std::string(named.name));
    types &= ~named.types;
  }
  if (types != 0) add("a fraction");
  return names.empty() ? "absent" : names;
}

Types own_types(const Node& schema) {
  if (schema.is_false()) return 0;
  Types types = all_types;
  if (const Node* const type = schema.find("type")) {
    types = types_named(*type);
    for (const Node& name : type->items) types |= types_named(name);
  }
  if (const auto values = listed_values(schema)) {
    Types listed = 0;
    for (const Node& value : *values) listed |= value.type;
    types &= listed;
  }
  return types;
}

std::vector<const Node*> conjuncts_of(const Node& schema) {
  std::vector<const Node*> conjuncts;
  if (schema.target != nullptr) conjuncts.push_back(schema.target);
  for (const Node& part : schema["allOf"].items) conjuncts.push_back(&part);
  return conjuncts;
}

std::optional<std::span<const Node>> listed_values(const Node& schema) {
  if (const Node* const constant = schema.find("const")) return std::span(constant, 1);
  if (const Node* const values = schema.find("enum")) return values->items;
  return std::nullopt;
}

std::span<const Node> leading_items(const Node& schema) {
  return schema[schema["items"].is(array_type) ? "items" : "prefixItems"].items;
}

const Node& later_items(const Node& schema) {
  const Node* const rest =
      schema.find(schema["items"].is(array_type) ? "additionalItems" : "items");
  return rest != nullptr ? *rest : schema["unevaluatedItems"];
}

const Node& other_properties(const Node& schema) {
  const Node* const rest = schema.find("additionalProperties");
  return rest != nullptr ? *rest : schema["unevaluatedProperties"];
}

std::optional<Bound> bound_of(const Node& schema, bool is_maximum) {
  const ByteView inclusive = is_maximum ? "maximum" : "minimum";
  const ByteView exclusive = is_maximum ? "exclusiveMaximum" : "exclusiveMinimum";
  // In draft 4 the exclusive keyword is a flag of the other.
  const bool is_flagged = schema.find(exclusive) != nullptr && schema[exclusive].is_true();
  std::optional<Bound> bound;
  for (const ByteView keyword : {inclusive, exclusive}) {
    const std::optional<long double> number = schema.number(keyword);
    if (!number) continue;
    const long double value = is_maximum ? *number : -*number;
    if (bound && bound->value < value) continue;
    const bool is_exclusive = is_flagged || keyword == exclusive;
    bound = {value, is_exclusive,
             std::string(is_exclusive ? exclusive : inclusive) + " " +
                 std::string(schema[keyword].text.substr(0, max_scalar_bytes))};
  }
  return bound;
}

bool is_multiple(const Node& number, const Node& unit) {
  const int scale = json::range_of(unit.digits()).scale;
  if (json::detail::range_of_long(number.digits()).scale > scale) return false;
  const std::optional<Int128> dividend = scale_exactly(number.digits(), scale);
  const std::optional<Int128> divisor = scale_exactly(unit.digits(), scale);
  if (dividend && divisor > 0) return *dividend % *divisor == 0;
  return std::fmod(number.approximation(), unit.approximation()) == 0;
}

Patterns::Patterns() = default;
Patterns::~Patterns() = default;

std::optional<bool> Patterns::matches(ByteView pattern, ByteView text) {
  if (compiled_.size() > max_compiled_patterns) compiled_.clear();
  std::unique_ptr<RE2>& compiled = compiled_[pattern];
  if (compiled == nullptr) {
    // ECMAScript's escape for a character is the one common thing that RE2 spells otherwise.
    static const RE2 unicode_escape(R"(\\u([0-9A-Fa-f]{4}))");
    std::string spelled(pattern);
    RE2::GlobalReplace(&spelled, unicode_escape, R"(\\x{\1})");
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(512 * kib);
    compiled = std::make_unique<RE2>(spelled, options);
  }
  return compiled->ok() ? std::optional(RE2::PartialMatch(text, *compiled)) : std::nullopt;
}

Types TypeCache::of(const Node& schema, size_t depth) {
  // A schema that is being worked out, or is too deep, counts as allowing everything.
  const auto [entry, is_new] = known_.try_emplace(&schema, all_types);
  if (!is_new || depth > max_schema_depth) return entry->second;
  Types types = own_types(schema);
  for (const Node* conjunct : conjuncts_of(schema)) types &= of(*conjunct, depth + 1);
  for (const ByteView keyword : {"anyOf", "oneOf"}) {
    if (schema.find(keyword) == nullptr) continue;
    Types any = 0;
    for (const Node& branch : schema[keyword].items) any |= of(branch, depth + 1);
    types &= any;
  }
  return known_[&schema] = types;
}

}  // namespace weir::json_schema
