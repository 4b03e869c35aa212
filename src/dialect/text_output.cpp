#include "dialect/text_output.hpp"

#include <absl/strings/str_replace.h>

#include "dialect/conversion.hpp"
#include "dialect/text_encoders.hpp"

namespace weir::sql {
namespace {

std::string print_array(duckdb::ClientContext& context, std::span<const duckdb::Value> elements) {
  std::string text = "{";
  for (const duckdb::Value& element : elements) {
    if (text.size() > 1) text += ',';
    const size_t start = text.size();
    text += element.IsNull() ? "NULL" : print(context, element);
    if (element.IsNull() || element.type().id() == duckdb::LogicalTypeId::LIST) continue;
    const size_t end = text.size();
    text.resize(end + (end - start) + 2);
    text.resize(quote_element(&text[start], &text[end]) - text.data());
  }
  return text + "}";
}

std::string print_record(duckdb::ClientContext& context, std::span<const duckdb::Value> fields) {
  std::string text = "(";
  for (const duckdb::Value& field : fields) {
    if (&field != fields.data()) text += ',';
    if (field.IsNull()) continue;
    const std::string plain = print(context, field);
    if (!plain.empty() && plain.find_first_of("(),\"\\ \t\n\r\v\f") == std::string::npos) {
      text += plain;
    } else {
      text += '"' + absl::StrReplaceAll(plain, {{"\"", "\"\""}, {"\\", "\\\\"}}) + '"';
    }
  }
  return text + ")";
}

}  // namespace

std::string print(duckdb::ClientContext& context, const duckdb::Value& value) {
  switch (value.type().id()) {
    using enum duckdb::LogicalTypeId;
    case VARCHAR:
      return duckdb::StringValue::Get(value);
    case INTEGER:
    case BIGINT:
      if (value.type().HasAlias()) break;
      return std::to_string(value.GetValue<int64_t>());
    case LIST:
    case ARRAY:
      return print_array(context, children_of(value));
    case STRUCT:
      return print_record(context, children_of(value));
    default:
      break;
  }
  const Type type = client_type(value.type());
  duckdb::Vector vector(value.type(), 1);
  vector.SetValue(0, value);
  ColumnConverter converter;
  const ColumnValues column = converter.convert(context, vector, 1, type, false);
  std::string text(
      max_scalar_bytes + (is_string(type) ? 2 * column.at<std::string_view>(0).size() : 0), ' ');
  text.resize(text_encoder(type)(text.data(), column, 0) - text.data());
  return text;
}

}  // namespace weir::sql
