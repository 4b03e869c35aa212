#include "api/sql_request.hpp"

namespace weir::api {
namespace {

using sql::Type;

std::optional<Type> type_of(const JsonValue& value) {
  if (value.kind == JsonValue::Kind::boolean) return Type::boolean;
  if (value.kind == JsonValue::Kind::object) return Type::json;
  if (value.kind != JsonValue::Kind::number) return std::nullopt;
  if (parse_number(value.text, INT32_MIN, INT32_MAX)) return Type::int4;
  if (parse_number(value.text, INT64_MIN, INT64_MAX)) return Type::int8;
  return value.text.find_first_of("eE") == std::string::npos ? Type::numeric : Type::float8;
}

sql::Outcome<sql::Argument> argument_of(const JsonValue& value, Type type) {
  if (value.kind == JsonValue::Kind::null) return sql::Argument();
  if (value.kind != JsonValue::Kind::array || !sql::is_array(type)) return sql::Literal{value.text};
  const Answer<std::vector<JsonValue>> elements = elements_of(value.text, "a parameter");
  if (!elements) {
    return refuse(sql::Condition::invalid_text_representation, "{}", elements.error().message);
  }
  std::vector<sql::Argument> list;
  for (const JsonValue& element : *elements) {
    WEIR_LET(argument, argument_of(element, sql::element_of(type)));
    list.push_back(std::move(argument));
  }
  return list;
}

}  // namespace

Answer<SqlRequest> SqlRequest::parse(ByteView body) {
  WEIR_LET(members, members_of(body, "the body"));
  SqlRequest request;
  bool has_text = false;
  for (auto& [name, kind, text] : members) {
    if (name == "sql" && kind == JsonValue::Kind::string) {
      request.text = std::move(text);
      has_text = true;
    } else if (name == "parameters" && kind == JsonValue::Kind::array) {
      WEIR_LET(values, elements_of(text, "'parameters'"));
      request.parameters = std::move(values);
    } else if (name == "numbers_as_strings" && kind == JsonValue::Kind::boolean) {
      request.quotes_numbers = text == "true";
    } else if (kind != JsonValue::Kind::null) {
      return reject(400,
                    "'{}' is unknown or of the wrong type; the body has the string 'sql', and may "
                    "have the array 'parameters' and the boolean 'numbers_as_strings'",
                    name);
    }
  }
  if (!has_text) return reject(400, R"(the body must be like {{"sql": "SELECT 1"}})");
  return request;
}

std::vector<std::optional<Type>> SqlRequest::declared_types() const {
  std::vector<std::optional<Type>> types;
  types.reserve(parameters.size());
  for (const JsonValue& value : parameters) types.push_back(type_of(value));
  return types;
}

sql::Outcome<std::vector<sql::Argument>> SqlRequest::arguments(std::span<const Type> types) const {
  if (types.size() != parameters.size()) {
    return refuse(sql::Condition::undefined_parameter,
                  "the statement has {} parameters, and {} were given", types.size(),
                  parameters.size());
  }
  std::vector<sql::Argument> values;
  for (size_t index = 0; index < types.size(); ++index) {
    WEIR_LET(value, argument_of(parameters[index], types[index]));
    values.push_back(std::move(value));
  }
  return values;
}

}  // namespace weir::api
