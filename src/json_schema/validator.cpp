#include "json_schema/validator.hpp"

#include "json_schema/field.hpp"
#include "json_schema/keywords.hpp"

namespace weir::json_schema {
namespace {

/// Each check returns whether the value passes, and if not, leaves the reason in `fault_`.
class Validator {
 public:
  Validator(const Node& schema, size_t max_nesting) : schema_(schema), max_nesting_(max_nesting) {}

  Status validate(ByteView text) {
    WEIR_LET(document, Document::parse(text, max_nesting_));
    steps_left_ = 100'000 + 64 * static_cast<int64_t>(text.size());
    const bool is_valid = check(schema_, document->root);
    const std::string reason = is_valid ? "" : fault_.take();
    if (steps_left_ < 0) {
      return fail(ErrorCode::unfit_record, "the schema is too complex to check the value against");
    }
    if (!is_valid) return fail(ErrorCode::unfit_record, "{}", reason);
    return {};
  }

 private:
  bool refuse(std::string problem) {
    fault_.set(std::move(problem));
    return false;
  }

  bool breaks(const Node& keyword) {
    return refuse("breaks the schema's " + std::string(keyword.key) + " " +
                  excerpt(text_of(keyword)));
  }

  bool passes(const Node& schema, const Node& value) {
    if (check(schema, value)) return true;
    std::ignore = fault_.take();
    return false;
  }

  bool check(const Node& schema, const Node& value) {
    if (depth_ > max_schema_depth) steps_left_ = 0;
    if (--steps_left_ < 0) return false;
    if (!schema.is(object_type)) return !schema.is_false() || refuse("is not in the schema");
    ++depth_;
    const bool is_valid = check_scalar(schema, value) && check_combinators(schema, value) &&
                          (!value.is(array_type) || check_array(schema, value)) &&
                          (!value.is(object_type) || check_object(schema, value));
    --depth_;
    return is_valid;
  }

  /// What would take time in proportion to the schema for each value.
  struct Summary {
    Types types = 0;
    absl::flat_hash_set<std::string> values;
  };

  bool check_scalar(const Node& schema, const Node& value) {
    const auto listed = listed_values(schema);
    const auto [entry, is_new] = summaries_.try_emplace(&schema);
    Summary& summary = entry->second;
    if (is_new) {
      summary.types = own_types(schema);
      for (const Node& allowed : listed.value_or(std::span<const Node>())) {
        summary.values.insert(text_of(allowed, Style::comparable));
      }
    }
    if (listed && !summary.values.contains(text_of(value, Style::comparable))) {
      return breaks(schema[schema.find("const") != nullptr ? "const" : "enum"]);
    }
    if (!value.is(summary.types)) {
      return refuse("must be " + names_of(summary.types) + ", not " + names_of(value.type));
    }
    if (value.is(number_types)) return check_number(schema, value);
    return !value.is(string_type) || check_string(schema, value);
  }

  bool check_number(const Node& schema, const Node& value) {
    for (const bool is_maximum : {true, false}) {
      const std::optional<Bound> bound = bound_of(schema, is_maximum);
      if (!bound) continue;
      const long double number = is_maximum ? value.approximation() : -value.approximation();
      if (bound->is_exclusive ? number >= bound->value : number > bound->value) {
        return refuse("breaks the schema's " + bound->text);
      }
    }
    const Node& unit = schema["multipleOf"];
    return !unit.is(number_types) || is_multiple(value, unit) || breaks(unit);
  }

  bool check_count(const Node& schema, ByteView least, ByteView most, size_t count) {
    if (count < schema.number(least).value_or(0)) return breaks(schema[least]);
    return count <= schema.number(most).value_or(count) || breaks(schema[most]);
  }

  bool check_string(const Node& schema, const Node& value) {
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    const auto length = static_cast<size_t>(std::ranges::count_if(value.text, starts_character));
    if (!check_count(schema, "minLength", "maxLength", length)) return false;
    const Node& pattern = schema["pattern"];
    if (!pattern.is(string_type)) return true;
    const std::optional<bool> matches = patterns_.matches(pattern.text, value.text);
    if (!matches) return refuse("has a pattern that RE2 cannot run: " + excerpt(pattern.text));
    return *matches || breaks(pattern);
  }

  bool check_combinators(const Node& schema, const Node& value) {
    for (const Node* conjunct : conjuncts_of(schema)) {
      if (!check(*conjunct, value)) return false;
    }
    for (const ByteView keyword : {"anyOf", "oneOf"}) {
      const Node* const branches = schema.find(keyword);
      if (branches != nullptr && !check_union(*branches, value)) return false;
    }
    const Node* const opposite = schema.find("not");
    if (opposite != nullptr && passes(*opposite, value)) return breaks(*opposite);
    const Node* const condition = schema.find("if");
    return condition == nullptr ||
           check(schema[passes(*condition, value) ? "then" : "else"], value);
  }

  bool check_union(const Node& branches, const Node& value) {
    std::vector<const Node*> candidates;
    for (const Node& branch : branches.items) {
      if (value.is(types_.of(branch))) candidates.push_back(&branch);
    }
    // The only branch of the value's type can say what is wrong with it.
    if (candidates.size() == 1) return check(*candidates[0], value);
    const auto count = std::ranges::count_if(
        candidates, [&](const Node* branch) { return passes(*branch, value); });
    if (count == 0) return refuse("fits no branch of the schema's " + std::string(branches.key));
    return count == 1 || branches.key == "anyOf" || refuse("fits several branches of a oneOf");
  }

  bool check_array(const Node& schema, const Node& array) {
    const std::span<const Node> leading = leading_items(schema);
    const Node* const unique = schema.find("uniqueItems");
    const Node* const wanted = schema.find("contains");
    absl::flat_hash_set<std::string> seen;
    size_t contained = 0;
    for (size_t index = 0; index < array.items.size(); ++index) {
      const Node& element = array.items[index];
      if (!check(index < leading.size() ? leading[index] : later_items(schema), element)) {
        fault_.in_element(index);
        return false;
      }
      if (unique != nullptr && unique->is_true() &&
          !seen.insert(text_of(element, Style::comparable)).second) {
        return breaks(*unique);
      }
      contained += int{wanted != nullptr && passes(*wanted, element)};
    }
    if (wanted != nullptr) {
      if (contained == 0 && !schema.number("minContains")) return breaks(*wanted);
      if (!check_count(schema, "minContains", "maxContains", contained)) return false;
    }
    return check_count(schema, "minItems", "maxItems", array.items.size());
  }

  bool check_object(const Node& schema, const Node& object) {
    for (const Node& member : object.items) {
      if (check_member(schema, member)) continue;
      fault_.in_key(member.key);
      return false;
    }
    for (const ByteView keyword : {"dependencies", "dependentRequired", "dependentSchemas"}) {
      for (const Node& dependency : schema[keyword].items) {
        if (object.find(dependency.key) == nullptr) continue;
        if (!(dependency.is(array_type) ? has_all(object, dependency)
                                        : check(dependency, object))) {
          return false;
        }
      }
    }
    return has_all(object, schema["required"]) &&
           check_count(schema, "minProperties", "maxProperties", object.items.size());
  }

  bool has_all(const Node& object, const Node& names) {
    for (const Node& name : names.items) {
      if (object.find(name.text) != nullptr) continue;
      fault_.in_key(name.text);
      return refuse("is required, but is missing");
    }
    return true;
  }

  bool check_member(const Node& schema, const Node& member) {
    if (!check(schema["propertyNames"], {.type = string_type, .text = member.key})) return false;
    const Node* const property = schema["properties"].find(member.key);
    if (property != nullptr && !check(*property, member)) return false;
    bool is_covered = property != nullptr;
    for (const Node& pattern : schema["patternProperties"].items) {
      if (--steps_left_ < 0) return false;
      if (!patterns_.matches(pattern.key, member.key).value_or(false)) continue;
      if (!check(pattern, member)) return false;
      is_covered = true;
    }
    return is_covered || check(schema["additionalProperties"], member);
  }

  const Node& schema_;
  size_t max_nesting_;
  absl::flat_hash_map<const Node*, Summary> summaries_;
  TypeCache types_;
  Patterns patterns_;
  Fault fault_;
  int64_t steps_left_ = 0;
  size_t depth_ = 0;
};

class ValidatingEncoder final : public schema::PayloadEncoder {
 public:
  ValidatingEncoder(std::unique_ptr<PayloadEncoder> encoder, TextCheck check)
      : encoder_(std::move(encoder)), check_(std::move(check)) {}

  void begin(std::span<duckdb::Vector* const> vectors) override { encoder_->begin(vectors); }

  Status write(size_t row, Bytes& to) override {
    const size_t start = to.size();
    WEIR_TRY(encoder_->write(row, to));
    return check_(ByteView(to).substr(start));
  }

 private:
  std::unique_ptr<PayloadEncoder> encoder_;
  TextCheck check_;
};

}  // namespace

TextCheck make_validator(const Node& schema, size_t max_nesting) {
  return std::bind_front(&Validator::validate, std::make_unique<Validator>(schema, max_nesting));
}

std::unique_ptr<schema::PayloadEncoder> make_validating_encoder(
    std::unique_ptr<schema::PayloadEncoder> encoder, TextCheck check) {
  return std::make_unique<ValidatingEncoder>(std::move(encoder), std::move(check));
}

}  // namespace weir::json_schema
