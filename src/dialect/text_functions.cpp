#include "dialect/text_functions.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>

#include "base/bytes.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/lexer.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/text_output.hpp"
#include "dialect/value_functions.hpp"

namespace weir::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using duckdb::StringValue;
using duckdb::Value;

/// What follows a `%`: `[position$][-][width]type`, where the width may be `*` or `*position$`.
struct FormatSpecifier {
  /// Consumes it. Its type is zero if the text ends first.
  static FormatSpecifier take(std::string_view& text) {
    const auto accept = [&](char symbol) {
      const bool is_there = text.starts_with(symbol);
      if (is_there) text.remove_prefix(1);
      return is_there;
    };
    const auto take_number = [&](bool is_position) -> std::optional<int64_t> {
      const size_t length = std::min(text.find_first_not_of("0123456789"), text.size());
      if (length == 0 || is_position != text.substr(length).starts_with('$')) return std::nullopt;
      int32_t number = 0;
      if (!absl::SimpleAtoi(text.substr(0, length), &number)) number = INT32_MAX;
      text.remove_prefix(length + (is_position ? 1 : 0));
      return number;
    };
    FormatSpecifier specifier{.position = take_number(true)};
    while (accept('-')) specifier.pads_right = true;
    specifier.has_width_argument = accept('*');
    specifier.width = take_number(specifier.has_width_argument);
    if (!text.empty()) accept(specifier.type = text.front());
    return specifier;
  }

  [[nodiscard]] bool is_valid() const { return type == 's' || type == 'I' || type == 'L'; }

  std::optional<int64_t> position;
  bool pads_right = false;
  bool has_width_argument = false;
  /// Or the position of the argument that gives it.
  std::optional<int64_t> width;
  char type = 0;
};

Value print_value(ClientContext& context, const Values& arguments) {
  return print(context, arguments[0]);
}

std::string format_argument(ClientContext& context, const Value& value, char type) {
  if (value.IsNull()) {
    if (type != 'I') return type == 'L' ? "NULL" : "";
    raise(refuse(Condition::null_value_not_allowed,
                 "null values cannot be formatted as an SQL identifier"));
  }
  std::string text = print(context, value);
  if (type != 'L') return type == 'I' ? quote_identifier(text) : text;
  return (text.contains('\\') ? "E" : "") +
         sql::quoted(absl::StrReplaceAll(text, {{"\\", "\\\\"}}), '\'');
}

Value format_with_braces(ClientContext& context, const Values& arguments) {
  BoundArguments constants;
  for (const Value& value : arguments) {
    constants.push_back(duckdb::make_uniq<duckdb::BoundConstantExpression>(value));
  }
  return duckdb::ExpressionExecutor::EvaluateScalar(
      context, *bind_call(context, "format", std::move(constants)));
}

Value format_text(ClientContext& context, const Values& arguments) {
  std::string_view pattern = StringValue::Get(arguments[0]);
  if (!is_percent_pattern(pattern)) return format_with_braces(context, arguments);
  int64_t last = 0;
  const auto argument = [&](std::optional<int64_t> position) -> const Value& {
    last = position.value_or(last + 1);
    if (last > 0 && last < std::ssize(arguments)) return arguments[last];
    raise(refuse(Condition::invalid_parameter_value, "too few arguments for format()"));
  };
  std::string result;
  for (size_t mark = pattern.find('%'); mark != std::string_view::npos; mark = pattern.find('%')) {
    result += pattern.substr(0, mark);
    const bool is_doubled = pattern.substr(mark).starts_with("%%");
    pattern.remove_prefix(mark + 1);
    const FormatSpecifier specifier = FormatSpecifier::take(pattern);
    if (is_doubled) {
      result += '%';
      continue;
    }
    if (!specifier.is_valid()) {
      raise(refuse(Condition::invalid_parameter_value,
                   R"(unrecognized format() type specifier; for a single "%" use "%%")"));
    }
    int64_t width = specifier.width.value_or(0);
    if (specifier.has_width_argument) {
      const Value& given = argument(specifier.width);
      width = given.IsNull() ? 0 : given.GetValue<int32_t>();
    }
    const std::string text = format_argument(context, argument(specifier.position), specifier.type);
    const size_t padding = std::max<int64_t>(0, std::abs(width) - count_characters(text));
    check_value_size(context, static_cast<double>(result.size() + text.size() + padding));
    result.append(padding, ' ');
    result.insert(result.size() - (specifier.pads_right || width < 0 ? padding : 0), text);
  }
  return result.append(pattern);
}

Value split_to_array(ClientContext& context, const Values& arguments) {
  const std::string_view text = StringValue::Get(arguments[0]);
  duckdb::vector<Value> parts;
  const auto add = [&](std::string_view part) {
    check_value_size(context, 4.0 * sizeof(Value) * static_cast<double>(parts.size()));
    const bool is_null =
        arguments.size() > 2 && !arguments[2].IsNull() && part == StringValue::Get(arguments[2]);
    parts.push_back(is_null ? Value(LogicalType::VARCHAR) : Value(std::string(part)));
  };
  if (arguments[1].IsNull()) {
    for (size_t start = 0, end = 1; start < text.size(); start = end++) {
      while (end < text.size() && (text[end] & 0xc0) == 0x80) ++end;
      add(text.substr(start, end - start));
    }
  } else if (const std::string& delimiter = StringValue::Get(arguments[1]); delimiter.empty()) {
    if (!text.empty()) add(text);
  } else if (!text.empty()) {
    for (const std::string_view part : absl::StrSplit(text, delimiter)) add(part);
  }
  return Value::LIST(LogicalType::VARCHAR, std::move(parts));
}

/// A pattern of `to_date` as one of `strptime`.
Value to_strptime_pattern(ClientContext&, const Values& arguments) {
  // clang-format off
  constexpr std::pair<std::string_view, std::string_view> fields[] = {
      {"yyyy", "%Y"}, {"yy", "%y"}, {"month", "%B"}, {"mon", "%b"}, {"mm", "%m"}, {"ddd", "%j"},
      {"dd", "%d"}, {"day", "%A"}, {"dy", "%a"}, {"hh24", "%H"}, {"hh12", "%I"}, {"hh", "%I"},
      {"mi", "%M"}, {"ss", "%S"}, {"ms", "%g"}, {"us", "%f"}, {"am", "%p"}, {"pm", "%p"},
      {"tzh:tzm", "%z"}, {"tzh", "%z"}, {"of", "%z"}, {"fm", ""}};
  // clang-format on
  std::string converted;
  bool is_quoted = false;
  for (std::string_view rest = StringValue::Get(arguments[0]); !rest.empty();) {
    if (is_quoted || !absl::ascii_isalpha(rest.front())) {
      is_quoted ^= rest.front() == '"';
      converted.append(rest.front() == '"' ? 0 : rest.front() == '%' ? 2 : 1, rest.front());
      rest.remove_prefix(1);
      continue;
    }
    const auto* field = std::ranges::find_if(
        fields, [&](const auto& known) { return absl::StartsWithIgnoreCase(rest, known.first); });
    if (field == std::end(fields)) {
      raise(refuse(Condition::feature_not_supported,
                   R"(the pattern at "{:.20}" is not supported for reading; use strptime)", rest));
    }
    converted += field->second;
    rest.remove_prefix(field->first.size());
  }
  return converted;
}

Value encode_bytes(ClientContext&, const Values& arguments) {
  const std::string& bytes = StringValue::Get(arguments[0]);
  const std::string scheme = to_lower(StringValue::Get(arguments[1]));
  if (scheme == "hex") return absl::BytesToHexString(bytes);
  if (scheme != "base64") {
    raise(refuse(Condition::feature_not_supported,
                 "encodings other than hex and base64 are not supported"));
  }
  constexpr size_t line_length = 76;
  return absl::StrJoin(absl::StrSplit(absl::Base64Escape(bytes), absl::ByLength(line_length)),
                       "\n");
}

Value hash_text(ClientContext&, const Values& arguments) {
  return Value::INTEGER(static_cast<int32_t>(crc32c(StringValue::Get(arguments[0]))));
}

constexpr CatalogMacro text_macros[] = {
    {"initcap", "phrase",
     R"(list_aggregate(list_transform(regexp_extract_all(phrase, '[\pL\pN]+|[^\pL\pN]*'),
          lambda word: upper(word[1]) || lower(word[2:])), 'string_agg', ''))"},
    {"overlay", "whole part start length?",
     "left(whole, if(start < 1, error('negative substring length not allowed'), start - 1)) || "
     "part || substr(whole, greatest(start + coalesce(length, len(part)), 1))"},
    {"regexp_like", "subject pattern flags?",
     "regexp_matches(subject, pattern, coalesce(flags, 'c'))"},
    {"weir_substring_matching", "subject pattern", "regexp_match(subject, pattern)[1]"},
    {"regexp_match", "subject pattern flags?",
     "weir_matches(subject, pattern, coalesce(flags, ''))[1]"},
    {"regexp_count", "subject pattern", "len(regexp_extract_all(subject, pattern))::INT"},
    {"regexp_substr", "subject pattern", "regexp_extract_all(subject, pattern)[1]"},
    {"weir_array_to_string", "list delimiter absent",
     "array_to_string(list_transform(list::TEXT[], lambda item: coalesce(item, absent)), "
     "delimiter)"},
    {"weir_decode", "encoded scheme",
     "CASE lower(scheme) WHEN 'hex' THEN unhex(encoded) "
     "WHEN 'base64' THEN from_base64(replace(encoded, chr(10), '')) "
     "ELSE error('encodings other than hex and base64 are not supported') END"},
    {"convert_to", "phrase encoding",
     "if(upper(encoding) IN ('UTF8', 'UTF-8'), encode(phrase), "
     "error('encodings other than UTF8 are not supported'))"},
    {"to_date", "written pattern", "strptime(written, weir_strptime_pattern(pattern))::DATE"},
    {"weir_to_timestamp", "written pattern",
     "strptime(written, weir_strptime_pattern(pattern))::TIMESTAMPTZ"}};

/// It lasts until the thread's next call.
const RE2& compile_pattern(const std::string& written, std::string_view flags) {
  if (flags.find_first_not_of("gi") != std::string::npos) {
    raise(refuse(Condition::feature_not_supported, "flags other than g and i are not supported"));
  }
  thread_local std::unique_ptr<RE2> latest;
  const std::string pattern = (flags.contains('i') ? "(?si)" : "(?s)") + written;
  if (!latest || latest->pattern() != pattern) latest = std::make_unique<RE2>(pattern, RE2::Quiet);
  if (latest->ok()) return *latest;
  raise(refuse(Condition::invalid_regular_expression, "invalid regular expression: {:.200}",
               latest->error()));
}

/// For each match, its groups, or all of it if the pattern has none.
Value list_matches(ClientContext& context, const Values& arguments) {
  const std::string flags = arguments.size() > 2 ? StringValue::Get(arguments[2]) : "";
  const RE2& pattern = compile_pattern(StringValue::Get(arguments[1]), flags);
  const std::string& text = StringValue::Get(arguments[0]);
  const int count = pattern.NumberOfCapturingGroups() + 1;
  std::vector<std::string_view> groups(count);
  duckdb::vector<Value> matches;
  double bytes = 0;
  for (size_t start = 0;
       start <= text.size() && (matches.empty() || flags.contains('g')) &&
       pattern.Match(text, start, text.size(), RE2::UNANCHORED, groups.data(), count);) {
    duckdb::vector<Value> parts;
    for (const std::string_view group : std::span(groups).subspan(count > 1 ? 1 : 0)) {
      check_value_size(context, bytes += static_cast<double>(4 * sizeof(Value) + group.size()));
      parts.push_back(group.data() == nullptr ? Value(LogicalType::VARCHAR) : std::string(group));
    }
    matches.push_back(Value::LIST(LogicalType::VARCHAR, std::move(parts)));
    start = groups[0].end() - text.data() + (groups[0].empty() ? 1 : 0);
    while (start < text.size() && (text[start] & 0xc0) == 0x80) ++start;
  }
  return Value::LIST(LogicalType::LIST(LogicalType::VARCHAR), std::move(matches));
}

/// Gives the function `name` the overload that `other` has for `type`.
void borrow_overload(const SystemCatalog& catalog, const char* name, const char* other,
                     const LogicalType& type) {
  duckdb::ScalarFunction overload = *std::ranges::find_if(
      catalog.overloads(other), [&](const auto& known) { return known.arguments[0] == type; });
  overload.name = name;
  catalog.overloads(name).push_back(std::move(overload));
}

}  // namespace

bool is_percent_pattern(std::string_view pattern) {
  const bool has_braces = pattern.contains('{');
  for (size_t mark = pattern.find('%'); mark != std::string_view::npos; mark = pattern.find('%')) {
    pattern.remove_prefix(mark + 1);
    if (!has_braces || FormatSpecifier::take(pattern).is_valid()) return true;
  }
  return !has_braces;
}

void install_text_functions(duckdb::DatabaseInstance& database) {
  const SystemCatalog catalog(database);
  const LogicalType text = LogicalType::VARCHAR;
  const LogicalType texts = LogicalType::LIST(text);
  add_functions(catalog,
                {{format_function, {text}, text, format_text, 1, LogicalType::ANY},
                 {print_function, {LogicalType::ANY}, text, print_value},
                 {"weir_string_to_array", {text, text}, texts, split_to_array, 1},
                 {"weir_string_to_array", {text, text, text}, texts, split_to_array, 1},
                 {"weir_matches", {text, text}, LogicalType::LIST(texts), list_matches},
                 {"weir_matches", {text, text, text}, LogicalType::LIST(texts), list_matches},
                 {"weir_encode", {LogicalType::BLOB, text}, text, encode_bytes},
                 {"weir_strptime_pattern", {text}, text, to_strptime_pattern},
                 {"hashtext", {text}, LogicalType::INTEGER, hash_text}});
  borrow_overload(catalog, "octet_length", "strlen", text);
  borrow_overload(catalog, "length", "octet_length", LogicalType::BLOB);
  for (const CatalogMacro& macro : text_macros) add_macro(catalog, macro);
}

}  // namespace weir::sql
