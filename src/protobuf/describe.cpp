#include "protobuf/describe.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "protobuf/definition.hpp"
#include "protobuf/language.hpp"

namespace weir::protobuf {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using schema::Column;

/// Out of the columns' way, and the last before the numbers that Protobuf keeps for itself.
constexpr uint32_t null_marks_number = 18'999;
constexpr size_t max_identifier_bytes = 64;

/// What a message was in the stream's versions, the latest last.
using Ancestors = std::vector<const Message*>;

Column nullable(std::string key, LogicalType type) {
  return {std::move(key), std::move(type), false, duckdb::Value()};
}

std::string identifier(ByteView key) {
  std::string name(key.substr(0, max_identifier_bytes));
  std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  const size_t first = name.find_first_not_of('_');
  return first != std::string::npos && absl::ascii_isalpha(name[first]) ? name : "x" + name;
}

std::string camel_case(ByteView name) {
  std::string camel;
  for (char previous = '_'; const char letter : name) {
    if (letter != '_') camel += previous == '_' ? absl::ascii_toupper(letter) : letter;
    previous = letter;
  }
  return camel;
}

ByteView last_name(const Message& message) {
  return ByteView(message.name).substr(message.name.rfind('.') + 1);
}

/// The names in one message. Protobuf wants them to differ in more than case and underscores, and
/// takes one more for the entries of each map.
class Scope {
 public:
  bool take(ByteView name) {
    const std::string folded = absl::AsciiStrToLower(camel_case(name));
    if (taken_.contains(folded) || taken_.contains(folded + "entry")) return false;
    taken_.insert({folded, folded + "entry"});
    return true;
  }

  std::string take_like(const std::string& wish) {
    std::string name = wish;
    for (int suffix = 2; !take(name); ++suffix) name = absl::StrCat(wish, "_", suffix);
    return name;
  }

 private:
  std::set<std::string> taken_;
};

/// A message whose text is being written.
struct Draft {
  /// With a dot and its package in front.
  std::string full_name;
  Ancestors ancestors;
  Scope names;
  std::string body;
  std::set<ByteView> kept_messages;
};

/// Confluent's rules do not let a message go, so one that is no longer used stays, empty.
std::string shell_of(const Message& message) {
  if (message.is_map_entry) return {};
  std::string text = absl::StrCat("message ", last_name(message), " {");
  for (const Message* const nested : message.nested) text += shell_of(*nested);
  return text + "}\n";
}

bool is_collection(const LogicalType& type) {
  return type.id() == LogicalTypeId::LIST || type.id() == LogicalTypeId::MAP;
}

ByteView plain_spelling(const LogicalType& type) {
  constexpr std::pair<LogicalTypeId, ByteView> spellings[] = {
      {LogicalTypeId::BOOLEAN, "bool"},
      {LogicalTypeId::INTEGER, "int32"},
      {LogicalTypeId::BIGINT, "int64"},
      {LogicalTypeId::UINTEGER, "uint32"},
      {LogicalTypeId::UBIGINT, "uint64"},
      {LogicalTypeId::VARCHAR, "string"},
      {LogicalTypeId::FLOAT, "float"},
      {LogicalTypeId::DOUBLE, "double"},
      {LogicalTypeId::BLOB, "bytes"},
      {LogicalTypeId::DECIMAL, ".confluent.type.Decimal"},
      {LogicalTypeId::DATE, ".google.type.Date"},
      {LogicalTypeId::TIME, ".google.type.TimeOfDay"},
      {LogicalTypeId::TIMESTAMP_TZ, ".google.protobuf.Timestamp"}};
  for (const auto& [id, spelling] : spellings) {
    if (id == type.id()) return spelling;
  }
  return {};
}

bool is_native_key(const LogicalType& type) {
  const ByteView spelling = plain_spelling(type);
  return annotation_for(type) == nullptr &&
         (spelling == "bool" || spelling == "string" || spelling.contains("int"));
}

/// The latest version's field for each column, or null. Keys come before former keys.
std::vector<const Field*> match_fields(std::span<const Column> columns, const Message* latest) {
  std::vector<const Field*> matches(columns.size());
  if (latest == nullptr) return matches;
  std::map<std::string, const Field*> unmatched;
  schema::Namer namer;
  for (const Field& field : latest->fields) {
    if (&field == latest->nulls) continue;
    // A struct's type has only the names that SQL gave to its fields.
    const std::string name = namer.name(field.key());
    const bool is_kept = std::ranges::find(columns, field.key(), &Column::key) != columns.end();
    unmatched.emplace(is_kept ? std::string(field.key()) : name, &field);
  }
  const auto match = [&](size_t place, const std::string& key) {
    if (matches[place] != nullptr) return;
    if (const auto found = unmatched.extract(key)) matches[place] = found.mapped();
  };
  for (size_t place = 0; place < columns.size(); ++place) match(place, columns[place].key);
  for (size_t place = 0; place < columns.size(); ++place) {
    for (const std::string& key : columns[place].former_keys | std::views::reverse)
      match(place, key);
  }
  return matches;
}

uint32_t greatest_number(const Ancestors& ancestors) {
  uint32_t greatest = 0;
  const auto note = [&](uint32_t number) {
    if (number < null_marks_number) greatest = std::max(greatest, number);
  };
  for (const Message* const message : ancestors) {
    for (const Field& field : message->fields) note(field.number);
    for (const auto& [first, last] : message->reserved) note(last);
  }
  return greatest;
}

std::string reservations(const std::set<uint32_t>& used, uint32_t greatest) {
  std::vector<std::string> ranges;
  for (uint32_t first = 1; first <= greatest; ++first) {
    if (used.contains(first)) continue;
    const auto next = used.upper_bound(first);
    const uint32_t last = next == used.end() ? greatest : std::min(*next - 1, greatest);
    ranges.push_back(absl::StrCat(first, " to ", last));
    first = last;
  }
  return ranges.empty() ? "" : absl::StrCat("reserved ", absl::StrJoin(ranges, ", "), ";\n");
}

/// The messages that a field has had.
Ancestors ancestors_of(const Ancestors& owners, uint32_t number) {
  Ancestors found;
  for (const Message* const owner : owners) {
    const Field* const field = owner->find(number);
    if (field != nullptr && field->message != nullptr) found.push_back(field->message);
  }
  return found;
}

class Describer {
 public:
  enum class Role : uint8_t { record, box, entry };

  Result<std::string> message(const std::string& full_name, std::span<const Column> columns,
                              const Ancestors& ancestors, Role role) {
    Draft draft{full_name, ancestors};
    const Message* const latest = ancestors.empty() ? nullptr : ancestors.back();
    const std::vector<const Field*> matches = match_fields(columns, latest);
    // Columns get the first choice of names.
    std::vector<std::string> names;
    for (const Column& column : columns)
      names.push_back(draft.names.take_like(identifier(column.key)));
    uint32_t greatest = role == Role::record ? greatest_number(ancestors) : 0;
    std::set<uint32_t> used;
    for (size_t place = 0; place < columns.size(); ++place) {
      const bool is_kept = role == Role::record && matches[place] != nullptr;
      const uint32_t number = is_kept ? matches[place]->number : ++greatest;
      used.insert(number);
      WEIR_TRY(add_field(draft, columns[place], names[place], number, role));
    }
    if (std::ranges::any_of(columns, is_collection, &Column::type)) add_null_marks(draft);
    draft.body += reservations(used, greatest);
    for (const Message* const nested : latest != nullptr ? latest->nested : Ancestors()) {
      if (!draft.kept_messages.contains(last_name(*nested)) &&
          draft.names.take(last_name(*nested))) {
        draft.body += shell_of(*nested);
      }
    }
    return absl::StrCat("message ", full_name.substr(full_name.rfind('.') + 1), " {\n", draft.body,
                        "}\n");
  }

  std::set<std::string> imports;

 private:
  /// The name that a nested message had, or else a new one.
  static std::string name_nested(Draft& draft, const Ancestors& ancestors,
                                 const std::string& wish) {
    const auto is_nested = [&](const Message* message) {
      return std::ranges::any_of(draft.ancestors.back()->nested, [&](const Message* nested) {
        return nested == message && !message->is_map_entry;
      });
    };
    if (!ancestors.empty() && is_nested(ancestors.back()) &&
        draft.names.take(last_name(*ancestors.back()))) {
      draft.kept_messages.insert(last_name(*ancestors.back()));
      return absl::StrCat(draft.full_name, ".", last_name(*ancestors.back()));
    }
    return absl::StrCat(draft.full_name, ".", draft.names.take_like(wish));
  }

  Result<std::string> nest(Draft& draft, const std::string& wish, std::span<const Column> columns,
                           const Ancestors& ancestors, Role role) {
    std::string full_name = name_nested(draft, ancestors, wish);
    WEIR_LET(text, message(full_name, columns, ancestors, role));
    draft.body += text;
    return full_name;
  }

  void add_null_marks(Draft& draft) {
    const std::string type =
        name_nested(draft, ancestors_of(draft.ancestors, null_marks_number), "NullMark");
    absl::StrAppend(&draft.body, "message ", type.substr(type.rfind('.') + 1),
                    " { uint32 field = 1; optional uint32 index = 2; optional bytes key = 3; }\n",
                    "repeated ", type, " ", draft.names.take_like("null_marks"), " = ",
                    null_marks_number, options({{parameter::role, "nulls"}}), ";\n");
  }

  Status add_field(Draft& draft, const Column& column, const std::string& name, uint32_t number,
                   Role role) {
    Parameters parameters;
    if (name != column.key) parameters[parameter::name] = column.key;
    if (column.is_required) parameters[parameter::required] = "true";
    if (!column.fallback.IsNull()) parameters[parameter::fallback] = column.fallback.ToString();
    if (role == Role::box) parameters[parameter::role] = "content";
    for (size_t count = 0; count < column.former_keys.size(); ++count) {
      parameters[absl::StrCat(parameter::former_name, count)] = column.former_keys[count];
    }
    Use use{draft, column.key, camel_case(name), ancestors_of(draft.ancestors, number), parameters};
    WEIR_LET(type,
             is_collection(column.type) ? collection(use, column.type) : value(use, column.type));
    const bool is_optional =
        !is_collection(column.type) && !type.starts_with('.') && !column.is_required;
    absl::StrAppend(&draft.body, is_optional ? "optional " : "", type, " ", name, " = ", number,
                    options(parameters), ";\n");
    return {};
  }

  /// The field for which a type is spelled.
  struct Use {
    Draft& draft;
    ByteView key;
    std::string stem;
    Ancestors ancestors;
    Parameters& parameters;
  };

  Result<std::string> collection(Use& use, const LogicalType& type) {
    if (type.id() == LogicalTypeId::LIST) {
      WEIR_LET(element, value(use, duckdb::ListType::GetChildType(type)));
      return "repeated " + element;
    }
    const Column parts[] = {nullable("key", duckdb::MapType::KeyType(type)),
                            nullable("value", duckdb::MapType::ValueType(type))};
    if (is_native_key(parts[0].type)) {
      use.ancestors = ancestors_of(use.ancestors, 2);
      WEIR_LET(element, value(use, parts[1].type));
      return absl::StrCat("map<", plain_spelling(parts[0].type), ", ", element, ">");
    }
    if (is_collection(parts[0].type)) {
      return fail(ErrorCode::unsupported,
                  "the keys of {} are lists or maps, which Protobuf cannot hold", use.key);
    }
    use.parameters[parameter::entries] = "true";
    WEIR_LET(entry, nest(use.draft, use.stem + "Pair", parts, use.ancestors, Role::entry));
    return "repeated " + entry;
  }

  Result<std::string> value(Use& use, const LogicalType& type) {
    if (is_collection(type)) {
      const Column content = nullable("items", type);
      return nest(use.draft, use.stem + "Items", {&content, 1}, use.ancestors, Role::box);
    }
    std::vector<Column> fields;
    if (type.id() == LogicalTypeId::STRUCT) {
      for (const auto& [key, child] : duckdb::StructType::GetChildTypes(type)) {
        fields.push_back(nullable(key, child));
      }
      return nest(use.draft, use.stem + "Struct", fields, use.ancestors, Role::record);
    }
    ByteView spelling = plain_spelling(type);
    if (const Annotation* const annotation = annotation_for(type)) {
      use.parameters[parameter::type] = annotation->name;
      spelling = annotation->spelling;
    }
    if (type.id() == LogicalTypeId::INTERVAL) {
      fields = {nullable("months", LogicalType::INTEGER), nullable("days", LogicalType::INTEGER),
                nullable("microseconds", LogicalType::BIGINT)};
      return nest(use.draft, use.stem + "Interval", fields, use.ancestors, Role::entry);
    }
    if (type.id() == LogicalTypeId::DECIMAL) {
      use.parameters[parameter::precision] = std::to_string(duckdb::DecimalType::GetWidth(type));
      use.parameters[parameter::scale] = std::to_string(duckdb::DecimalType::GetScale(type));
    }
    if (spelling.empty()) {
      return fail(ErrorCode::unsupported, "{} has the type {}, which Protobuf cannot hold", use.key,
                  type.ToString());
    }
    if (spelling.starts_with('.')) {
      std::string path = absl::AsciiStrToLower(spelling.substr(1));
      std::ranges::replace(path, '.', '/');
      imports.insert(path + ".proto");
    }
    return std::string(spelling);
  }

  std::string options(const Parameters& parameters) {
    if (parameters.empty()) return {};
    imports.insert("confluent/meta.proto");
    std::string text = " [(.confluent.field_meta) = {";
    for (const auto& [key, value] : parameters) {
      absl::StrAppend(&text, " params { key: \"", key, "\" value: \"", absl::CEscape(value),
                      "\" }");
    }
    return text + " }]";
  }
};

}  // namespace

Result<std::string> describe(std::string_view name, std::span<const Column> columns,
                             std::span<const schema::DefinitionHandle> earlier) {
  Ancestors ancestors;
  std::string package;
  for (const schema::DefinitionHandle& version : earlier) {
    if (version->format() != schema::Format::protobuf) continue;
    const Definition& definition = Definition::from(*version);
    if (definition.table().message == nullptr) continue;
    ancestors.push_back(definition.table().message);
    package = definition.file()->package;
  }
  const std::string message_name =
      ancestors.empty() ? camel_case(identifier(name)) : std::string(last_name(*ancestors.back()));
  Describer describer;
  WEIR_LET(message,
           describer.message(absl::StrCat(package.empty() ? "" : ".", package, ".", message_name),
                             columns, ancestors, Describer::Role::record));
  std::string text = "syntax = \"proto3\";\n";
  if (!package.empty()) absl::StrAppend(&text, "package ", package, ";\n");
  for (const std::string& path : describer.imports)
    absl::StrAppend(&text, "import \"", path, "\";\n");
  WEIR_LET(definition, language.parse(text + message, {}, Limits()));

  for (size_t place = 0; place < columns.size(); ++place) {
    const Column& column = definition->columns()[place];
    if (column.type != columns[place].type ||
        !duckdb::Value::NotDistinctFrom(column.fallback, columns[place].fallback)) {
      return fail(ErrorCode::unsupported, "Protobuf cannot hold the type or the default of {}",
                  column.key);
    }
  }
  return definition->text();
}

}  // namespace weir::protobuf
