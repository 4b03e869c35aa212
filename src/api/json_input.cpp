#include "api/json_input.hpp"

#include <absl/strings/ascii.h>
#include <simdjson.h>

namespace weir::api {
namespace {

namespace ondemand = simdjson::ondemand;
using Kind = JsonValue::Kind;

/// PostgreSQL's limit on parameters, which make the longest list.
constexpr size_t max_values = 65'535;

/// Throws `simdjson_error`.
std::pair<Kind, ByteView> read_value(ondemand::value value) {
  const ondemand::json_type type = value.type();
  if (type == ondemand::json_type::string) return {Kind::string, value.get_string().value()};
  if (type == ondemand::json_type::array) return {Kind::array, value.raw_json().value()};
  if (type == ondemand::json_type::object) return {Kind::object, value.raw_json().value()};
  const ByteView token = absl::StripTrailingAsciiWhitespace(value.raw_json_token());
  if (token == "null") return {Kind::null, token};
  if (token == "true" || token == "false") return {Kind::boolean, token};
  std::ignore = value.get_double().value();
  return {Kind::number, token};
}

Answer<std::vector<JsonValue>> read_values(ByteView text, Kind container, std::string_view what) {
  std::vector<JsonValue> values;
  const auto add = [&](std::string name, ondemand::value value) {
    if (values.size() == max_values) throw simdjson::simdjson_error(simdjson::CAPACITY);
    const auto [kind, spelled] = read_value(value);
    values.push_back({std::move(name), kind, std::string(spelled)});
  };
  try {
    const simdjson::padded_string padded(text);
    ondemand::parser parser;
    ondemand::document document = parser.iterate(padded);
    if (container == Kind::array) {
      for (auto element : document.get_array()) add({}, element.value());
    } else {
      for (ondemand::field field : document.get_object()) {
        std::string name(field.unescaped_key().value());
        add(std::move(name), field.value());
      }
    }
    if (!document.at_end()) throw simdjson::simdjson_error(simdjson::TRAILING_CONTENT);
  } catch (const simdjson::simdjson_error& failure) {
    if (values.size() == max_values) return reject(400, "{} has over {} values", what, max_values);
    return reject(400, "{} is not a JSON {}: {}", what,
                  container == Kind::array ? "array" : "object", failure.what());
  }
  return values;
}

}  // namespace

bool JsonValue::says_nothing() const {
  if (kind != Kind::array && kind != Kind::object) return kind == Kind::null;
  return absl::StripAsciiWhitespace(ByteView(text).substr(1)).size() == 1;
}

Answer<std::vector<JsonValue>> members_of(ByteView object, std::string_view what) {
  return read_values(object, Kind::object, what);
}

Answer<std::vector<JsonValue>> elements_of(ByteView array, std::string_view what) {
  return read_values(array, Kind::array, what);
}

}  // namespace weir::api
