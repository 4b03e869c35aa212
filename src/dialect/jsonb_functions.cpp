#include <absl/strings/numbers.h>

#include <duckdb/planner/expression.hpp>

#include "dialect/casts.hpp"
#include "dialect/conversion.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/jsonb.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/text_output.hpp"
#include "dialect/value_functions.hpp"

namespace weir::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::StringValue;
using duckdb::Value;
using JsonKind = JsonTree::Kind;

JsonTree tree_in(const Value& json) { return JsonTree::parse(StringValue::Get(json)); }

Value json_value(std::string text) {
  static const LogicalType type = jsonb_type();
  Value value(std::move(text));
  value.Reinterpret(type);
  return value;
}

/// What `->` gives for a part, and what `->>` does.
Value as_jsonb(const JsonTree& tree) { return json_value(tree.written()); }
Value as_plain_text(const JsonTree& tree) {
  if (tree.kind == JsonKind::null) return Value(LogicalType::VARCHAR);
  return tree.is_scalar() ? tree.text : tree.written();
}
using Present = Value (*)(const JsonTree&);

[[noreturn]] void refuse_json_argument(std::string_view message) {
  raise(refuse(Condition::invalid_parameter_value, "{}", message));
}

template <Present Give>
Value take_step(ClientContext&, const Values& arguments) {
  if (arguments[1].type().IsIntegral()) {
    JsonTree tree = tree_in(arguments[0]);
    const JsonTree* const found = tree.element(arguments[1].GetValue<int64_t>());
    return found != nullptr ? Give(*found) : Value();
  }
  const auto found =
      JsonTree::parse_member(StringValue::Get(arguments[0]), StringValue::Get(arguments[1]));
  return found ? Give(*found) : Value();
}

/// Null if there is nothing there.
JsonTree* follow_path(JsonTree& tree, std::span<const Value> path) {
  JsonTree* part = &tree;
  for (const Value& step : path) {
    if (part != nullptr) part = step.IsNull() ? nullptr : part->find(StringValue::Get(step));
  }
  return part;
}

/// The path is an array, or the rest of the arguments.
template <Present Give>
Value take_path(ClientContext&, const Values& arguments) {
  JsonTree tree = tree_in(arguments[0]);
  const JsonTree* const found = arguments[1].type().IsNested()
                                    ? follow_path(tree, children_of(arguments[1]))
                                    : follow_path(tree, std::span(arguments).subspan(1));
  return found != nullptr ? Give(*found) : Value();
}

/// Whether `child` is the key or the string that `?` and `-` look for.
bool is_called(const JsonTree& parent, const JsonTree& child, const Value& name) {
  if (name.IsNull()) return false;
  if (parent.kind == JsonKind::object) return child.key == StringValue::Get(name);
  return child.kind == JsonKind::string && child.text == StringValue::Get(name);
}

std::span<const Value> names_in(const Value& argument) {
  return argument.type().IsNested() ? std::span(children_of(argument)) : std::span(&argument, 1);
}

template <bool NeedsAll>
Value has_keys(ClientContext&, const Values& arguments) {
  const JsonTree tree = tree_in(arguments[0]);
  const std::span parts = tree.is_scalar() ? std::span(&tree, 1) : std::span(tree.children);
  for (const Value& name : names_in(arguments[1])) {
    if (name.IsNull()) continue;
    const auto matches = [&](const JsonTree& part) { return is_called(tree, part, name); };
    if (std::ranges::any_of(parts, matches) != NeedsAll) return Value::BOOLEAN(!NeedsAll);
  }
  return Value::BOOLEAN(NeedsAll);
}

Value contains_jsonb(ClientContext&, const Values& arguments) {
  return Value::BOOLEAN(tree_in(arguments[0]).contains(tree_in(arguments[1])));
}

Value concatenate_jsonb(ClientContext&, const Values& arguments) {
  JsonTree sides[] = {tree_in(arguments[0]), tree_in(arguments[1])};
  const bool are_objects = sides[0].kind == JsonKind::object && sides[1].kind == JsonKind::object;
  JsonTree joined{are_objects ? JsonKind::object : JsonKind::array};
  for (JsonTree& side : sides) {
    const std::span parts =
        side.kind == joined.kind ? std::span(side.children) : std::span(&side, 1);
    std::ranges::move(parts, std::back_inserter(joined.children));
  }
  if (are_objects) joined.sort_members();
  return as_jsonb(joined);
}

void erase_child(JsonTree& parent, const JsonTree* child) {
  if (child == nullptr) return;
  parent.children.erase(parent.children.begin() + (child - parent.children.data()));
}

Value delete_parts(ClientContext&, const Values& arguments) {
  JsonTree tree = tree_in(arguments[0]);
  if (tree.is_scalar()) refuse_json_argument("cannot delete from scalar");
  if (arguments[1].type().IsIntegral()) {
    if (tree.kind == JsonKind::object) {
      refuse_json_argument("cannot delete from object using integer index");
    }
    erase_child(tree, tree.element(arguments[1].GetValue<int64_t>()));
    return as_jsonb(tree);
  }
  for (const Value& name : names_in(arguments[1])) {
    std::erase_if(tree.children, [&](const JsonTree& part) { return is_called(tree, part, name); });
  }
  return as_jsonb(tree);
}

/// Calls `change` with the object or array in which the path ends, if there is one, and its last
/// step.
Value change_at_path(const Values& arguments,
                     const std::function<void(JsonTree&, const std::string&)>& change) {
  JsonTree tree = tree_in(arguments[0]);
  if (tree.is_scalar()) refuse_json_argument("cannot change a path in a scalar");
  const auto& path = children_of(arguments[1]);
  JsonTree* parent = &tree;
  for (size_t index = 0; index < path.size() && parent != nullptr && !parent->is_scalar();
       ++index) {
    if (path[index].IsNull()) {
      raise(refuse(Condition::null_value_not_allowed, "path element at position {} is null",
                   index + 1));
    }
    const std::string& step = StringValue::Get(path[index]);
    if (int number = 0; parent->kind == JsonKind::array && !absl::SimpleAtoi(step, &number)) {
      raise(refuse(Condition::invalid_text_representation,
                   R"(path element at position {} is not an integer: "{:.60}")", index + 1, step));
    }
    if (index + 1 == path.size()) change(*parent, step);
    parent = parent->find(step);
  }
  return as_jsonb(tree);
}

/// In an array, a place past either end is that end.
void add_child(JsonTree& parent, const std::string& step, JsonTree child, bool goes_after) {
  const int64_t count = std::ssize(parent.children);
  const int64_t written = parent.kind == JsonKind::array ? std::stoi(step) : count;
  const int64_t place = (written < 0 ? written + count : written) + (goes_after ? 1 : 0);
  child.key = step;
  parent.children.insert(parent.children.begin() + std::clamp<int64_t>(place, 0, count),
                         std::move(child));
  if (parent.kind == JsonKind::object) parent.sort_members();
}

Value set_part(ClientContext&, const Values& arguments) {
  return change_at_path(arguments, [&](JsonTree& parent, const std::string& step) {
    if (JsonTree* const found = parent.find(step)) {
      *found = tree_in(arguments[2]);
      found->key = step;
    } else if (arguments.size() < 4 || arguments[3].GetValue<bool>()) {
      add_child(parent, step, tree_in(arguments[2]), false);
    }
  });
}

Value insert_part(ClientContext&, const Values& arguments) {
  return change_at_path(arguments, [&](JsonTree& parent, const std::string& step) {
    if (parent.member(step) != nullptr) refuse_json_argument("cannot replace existing key");
    add_child(parent, step, tree_in(arguments[2]),
              arguments.size() > 3 && arguments[3].GetValue<bool>());
  });
}

Value delete_path(ClientContext&, const Values& arguments) {
  return change_at_path(arguments, [](JsonTree& parent, const std::string& step) {
    erase_child(parent, parent.find(step));
  });
}

void strip_nulls(JsonTree& tree) {
  if (tree.kind == JsonKind::object) {
    std::erase_if(tree.children, [](const JsonTree& part) { return part.kind == JsonKind::null; });
  }
  for (JsonTree& child : tree.children) strip_nulls(child);
}

Value without_nulls(ClientContext&, const Values& arguments) {
  JsonTree tree = tree_in(arguments[0]);
  strip_nulls(tree);
  return as_jsonb(tree);
}

Value kind_name(ClientContext&, const Values& arguments) {
  constexpr const char* names[] = {"null", "boolean", "number", "string", "", "array", "object"};
  return names[std::to_underlying(tree_in(arguments[0]).kind)];
}

std::vector<JsonTree> parts_of(const Value& json, JsonKind kind) {
  JsonTree tree = tree_in(json);
  if (tree.kind == kind) return std::move(tree.children);
  refuse_json_argument(kind == JsonKind::array ? "cannot extract elements from a non-array"
                                               : "cannot extract members from a non-object");
}

Value count_elements(ClientContext&, const Values& arguments) {
  return Value::INTEGER(static_cast<int32_t>(parts_of(arguments[0], JsonKind::array).size()));
}

Value key_of(const JsonTree& member) { return member.key; }

template <Present Give>
Value key_and_value(const JsonTree& member) {
  return Value::STRUCT({{"key", member.key}, {"value", Give(member)}});
}

template <JsonKind Whole, Present Give>
Value list_parts(ClientContext&, const Values& arguments) {
  duckdb::vector<Value> parts;
  for (const JsonTree& part : parts_of(arguments[0], Whole)) parts.push_back(Give(part));
  return Value::LIST(Give(JsonTree()).type(), std::move(parts));
}

/// Spelt as jsonb, or as PostgreSQL's functions that build json do.
Value finish_building(JsonTree tree, bool is_binary) {
  if (is_binary) {
    tree.normalise();
    return as_jsonb(tree);
  }
  const bool is_object = tree.kind == JsonKind::object;
  std::string text = is_object ? "{" : "[";
  for (const JsonTree& child : tree.children) {
    if (text.size() > 1) text += ", ";
    if (is_object) text += JsonTree{JsonKind::string, child.key}.written() + " : ";
    child.write(text, true);
  }
  return json_value(text + (is_object ? "}" : "]"));
}

template <bool IsBinary>
Value build_array(ClientContext& context, const Values& arguments) {
  JsonTree tree{JsonKind::array};
  for (const Value& element : arguments) tree.children.push_back(to_json_tree(context, element));
  return finish_building(std::move(tree), IsBinary);
}

template <bool IsBinary>
Value build_object(ClientContext& context, const Values& arguments) {
  if (arguments.size() % 2 != 0) {
    refuse_json_argument("argument list must have even number of elements");
  }
  JsonTree tree{JsonKind::object};
  for (size_t index = 0; index < arguments.size(); index += 2) {
    if (arguments[index].IsNull()) {
      raise(
          refuse(IsBinary ? Condition::invalid_parameter_value : Condition::null_value_not_allowed,
                 "a key must not be null"));
    }
    tree.children.emplace_back(to_json_tree(context, arguments[index + 1])).key =
        print(context, arguments[index]);
  }
  return finish_building(std::move(tree), IsBinary);
}

/// A value's parts if it has any, and otherwise itself.
Values spread(const Value& value) {
  return value.type().IsNested() && !value.IsNull() ? Values(children_of(value)) : Values{value};
}

template <bool IsBinary>
Value pairs_to_object(ClientContext& context, const Values& arguments) {
  Values flat;
  for (const Value& pair : spread(arguments[0]))
    std::ranges::move(spread(pair), std::back_inserter(flat));
  return build_object<IsBinary>(context, flat);
}

Value list_to_array(ClientContext& context, const Values& arguments) {
  return build_array<false>(context, spread(arguments[0]));
}

Value any_to_jsonb(ClientContext& context, const Values& arguments) {
  return json_value(to_jsonb(context, arguments[0]));
}

Value any_to_json(ClientContext& context, const Values& arguments) {
  std::string text;
  to_json_tree(context, arguments[0]).write(text, true);
  return json_value(std::move(text));
}

Value populate_record(ClientContext& context, const Values& arguments) {
  if (arguments[1].IsNull()) return arguments[0];
  const LogicalType& type = arguments[0].type();
  const JsonTree object{.kind = JsonKind::object,
                        .children = parts_of(arguments[1], JsonKind::object)};
  duckdb::vector<Value> fields;
  for (const auto& [name, field_type] : duckdb::StructType::GetChildTypes(type)) {
    const JsonTree* const given = object.member(name);
    if (given == nullptr && !arguments[0].IsNull()) {
      fields.push_back(children_of(arguments[0])[fields.size()]);
    } else if (given == nullptr || given->kind == JsonKind::null) {
      fields.emplace_back(field_type);
    } else {
      duckdb::Vector text(field_type.IsJSONType() ? Value(given->written())
                                                  : as_plain_text(*given));
      duckdb::Vector field(field_type, 1);
      cast_text(context, text, field, 1);
      fields.push_back(field.GetValue(0));
    }
  }
  return Value::STRUCT(type, std::move(fields));
}

duckdb::ScalarFunction record_populator() {
  duckdb::ScalarFunction function =
      by_row("jsonb_populate_record", {LogicalType::ANY, LogicalType::JSON()}, LogicalType::ANY,
             populate_record, 0);
  function.SetStability(duckdb::FunctionStability::CONSISTENT);
  function.SetBindCallback(
      [](ClientContext&, duckdb::ScalarFunction& bound, BoundArguments& arguments) {
        if (arguments[0]->return_type.id() != duckdb::LogicalTypeId::STRUCT) {
          raise(refuse(Condition::datatype_mismatch, "the first argument of {} must be a row",
                       bound.name));
        }
        bound.SetReturnType(arguments[0]->return_type);
        return duckdb::unique_ptr<duckdb::FunctionData>();
      });
  return function;
}

std::vector<ValueFunction> json_builders() {
  const LogicalType any = LogicalType::ANY;
  const LogicalType json = LogicalType::JSON();
  const LogicalType jsonb = jsonb_type();
  return {{jsonb_function, {json}, jsonb, any_to_jsonb},
          {"to_jsonb", {any}, jsonb, any_to_jsonb},
          {"weir_row_to_json", {any}, json, any_to_json},
          {"weir_list_to_json", {any}, json, list_to_array},
          {"weir_pairs_to_json", {any}, json, pairs_to_object<false>},
          {"weir_pairs_to_jsonb", {any}, jsonb, pairs_to_object<true>},
          {"json_build_array", {}, json, build_array<false>, 0, any},
          {"jsonb_build_array", {}, jsonb, build_array<true>, 0, any},
          {"json_build_object", {}, json, build_object<false>, 0, any},
          {"jsonb_build_object", {}, jsonb, build_object<true>, 0, any}};
}

std::vector<ValueFunction> jsonb_operations() {
  using enum JsonTree::Kind;
  const LogicalType json = LogicalType::JSON();
  const LogicalType jsonb = jsonb_type();
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType texts = LogicalType::LIST(text);
  const LogicalType flag = LogicalType::BOOLEAN;
  const LogicalType index = LogicalType::BIGINT;
  const auto members = [&](const LogicalType& value) {
    return LogicalType::LIST(LogicalType::STRUCT({{"key", text}, {"value", value}}));
  };
  return {
      {"weir_jsonb_step", {json, text}, jsonb, take_step<as_jsonb>},
      {"weir_jsonb_step", {json, index}, jsonb, take_step<as_jsonb>},
      {"weir_jsonb_step_text", {json, text}, text, take_step<as_plain_text>},
      {"weir_jsonb_step_text", {json, index}, text, take_step<as_plain_text>},
      {"weir_jsonb_path", {json, texts}, jsonb, take_path<as_jsonb>},
      {"weir_jsonb_path_text", {json, texts}, text, take_path<as_plain_text>},
      {"jsonb_extract_path", {json, text}, jsonb, take_path<as_jsonb>, SIZE_MAX, text},
      {"jsonb_extract_path_text", {json, text}, text, take_path<as_plain_text>, SIZE_MAX, text},
      {"jsonb_exists", {json, text}, flag, has_keys<false>},
      {"jsonb_exists_any", {json, texts}, flag, has_keys<false>},
      {"jsonb_exists_all", {json, texts}, flag, has_keys<true>},
      {"jsonb_contains", {json, json}, flag, contains_jsonb},
      {"jsonb_concat", {json, json}, jsonb, concatenate_jsonb},
      {"jsonb_delete", {json, text}, jsonb, delete_parts},
      {"jsonb_delete", {json, texts}, jsonb, delete_parts},
      {"jsonb_delete", {json, index}, jsonb, delete_parts},
      {"jsonb_delete_path", {json, texts}, jsonb, delete_path},
      {"jsonb_set", {json, texts, json}, jsonb, set_part},
      {"jsonb_set", {json, texts, json, flag}, jsonb, set_part},
      {"jsonb_insert", {json, texts, json}, jsonb, insert_part},
      {"jsonb_insert", {json, texts, json, flag}, jsonb, insert_part},
      {"jsonb_strip_nulls", {json}, jsonb, without_nulls},
      {"jsonb_typeof", {json}, text, kind_name},
      {"jsonb_array_length", {json}, LogicalType::INTEGER, count_elements},
      {"weir_jsonb_elements", {json}, LogicalType::LIST(jsonb), list_parts<array, as_jsonb>},
      {"weir_jsonb_element_texts", {json}, texts, list_parts<array, as_plain_text>},
      {"weir_jsonb_keys", {json}, texts, list_parts<object, key_of>},
      {"weir_jsonb_members", {json}, members(jsonb), list_parts<object, key_and_value<as_jsonb>>},
      {"weir_jsonb_member_texts",
       {json},
       members(text),
       list_parts<object, key_and_value<as_plain_text>>}};
}

}  // namespace

void install_jsonb(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  add_functions(catalog, json_builders());
  catalog.add(record_populator());
  add_functions(catalog, jsonb_operations());
}

}  // namespace weir::sql
