#include "protobuf/source.hpp"

#include <absl/log/globals.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <algorithm>
#include <map>

namespace weir::protobuf {
namespace {

using library::DescriptorProto;
using library::FileDescriptorProto;
using library::io::Tokenizer;

constexpr size_t max_name_bytes = 1'000;
/// Libprotobuf compares every pair of them.
constexpr int max_ranges = 5'000;

/// Confluent's Java client spells a map as a message with `option map_entry = true`, which
/// libprotobuf neither reads nor writes. This name, of the same length, takes the option past it.
constexpr char disguised_map_entry[] = "MAP_ENTRY";
constexpr char map_entry_marker[] = "weir_marks_a_map_entry";

class FirstError : public library::io::ErrorCollector,
                   public library::DescriptorPool::ErrorCollector {
 public:
  void RecordError(int line, int column, absl::string_view message) override {
    if (text.empty())
      text = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  void RecordError(absl::string_view /*file*/, absl::string_view element,
                   const library::Message* /*source*/, ErrorLocation /*location*/,
                   absl::string_view message) override {
    if (text.empty()) text = absl::StrCat(element, ": ", message);
  }

  std::string text;
};

/// The text without its comments, each token where it was, as the parser can safely take it.
Result<std::string> screen(ByteView text, size_t max_nesting) {
  library::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
  FirstError error;
  Tokenizer tokens(&input, &error);
  std::string screened;
  size_t braces = 0;
  size_t angles = 0;
  size_t dots = 0;
  for (int line = 0, column = 0; tokens.Next() && error.text.empty();) {
    const Tokenizer::Token& token = tokens.current();
    const std::string& word = token.text;
    if (word == "{") ++braces;
    if (word == "<") ++angles;
    if (word == "}" && braces > 0) --braces;
    if (word == ">" && angles > 0) --angles;
    if (word == ".") ++dots;
    if (word == "=" || word == ";") dots = 0;
    if (std::max(braces + angles, dots) > max_nesting) {
      return fail(ErrorCode::limit_exceeded, "line {}: the schema nests deeper than {} levels",
                  token.line + 1, max_nesting);
    }
    if (token.line > line) column = 0;
    screened.append(token.line - line, '\n').append(std::max(token.column - column, 0), ' ');
    screened +=
        word == "map_entry" && tokens.previous().text == "option" ? disguised_map_entry : word;
    line = token.line;
    column = token.end_column;
  }
  if (!error.text.empty()) return fail(ErrorCode::invalid_argument, "{}", error.text);
  if (screened.empty()) return fail(ErrorCode::invalid_argument, "the schema is empty");
  return screened;
}

Result<FileDescriptorProto> parse_text(ByteView text, size_t max_nesting) {
  WEIR_LET(screened, screen(text, max_nesting));
  library::io::ArrayInputStream input(screened.data(), static_cast<int>(screened.size()));
  FirstError error;
  Tokenizer tokens(&input, &error);
  library::compiler::Parser parser;
  parser.RecordErrorsTo(&error);
  FileDescriptorProto file;
  if (!parser.Parse(&tokens, &file)) return fail(ErrorCode::invalid_argument, "{}", error.text);
  return file;
}

/// Such an option is text that `screen` has not seen. Compilers leave none in a descriptor.
bool has_unparsed_option(const library::Message& message) {
  if (message.GetDescriptor() == library::UninterpretedOption::descriptor()) return true;
  const library::Reflection& reflection = *message.GetReflection();
  std::vector<const library::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  return std::ranges::any_of(fields, [&](const library::FieldDescriptor* field) {
    if (field->message_type() == nullptr) return false;
    if (!field->is_repeated()) return has_unparsed_option(reflection.GetMessage(message, field));
    for (int index = 0; index < reflection.FieldSize(message, field); ++index) {
      if (has_unparsed_option(reflection.GetRepeatedMessage(message, field, index))) return true;
    }
    return false;
  });
}

/// Some compilers write out the JSON name that a field has anyway.
void drop_usual_json_name(library::FieldDescriptorProto& field) {
  std::string usual;
  char previous = 0;
  for (const char letter : field.name()) {
    if (letter != '_') usual += previous == '_' ? absl::ascii_toupper(letter) : letter;
    previous = letter;
  }
  if (field.json_name() == usual) field.clear_json_name();
}

void restore_map_entry(library::MessageOptions& options) {
  auto& unparsed = *options.mutable_uninterpreted_option();
  const auto found = std::ranges::find_if(unparsed, [](const library::UninterpretedOption& option) {
    return option.name(0).name_part() == disguised_map_entry;
  });
  if (found == unparsed.end()) return;
  if (found->identifier_value() == "true") options.set_map_entry(true);
  unparsed.erase(found);
}

/// Every declaration keeps a copy of its scope's name.
template <typename Declaration>
Status check_size(const Declaration& declaration, size_t scope_bytes, int ranges) {
  if (scope_bytes + declaration.name().size() > max_name_bytes) {
    return fail(ErrorCode::limit_exceeded, "the full name of {:.40}... is longer than {} bytes",
                declaration.name(), max_name_bytes);
  }
  if (ranges > max_ranges) {
    return fail(ErrorCode::limit_exceeded, "{} has more than {} ranges of numbers",
                declaration.name(), max_ranges);
  }
  return {};
}

template <typename Scope>
Status tidy(Scope& scope, library::RepeatedPtrField<DescriptorProto>& messages, size_t name_bytes) {
  for (auto& extension : *scope.mutable_extension()) drop_usual_json_name(extension);
  for (const auto& each : scope.enum_type()) {
    WEIR_TRY(check_size(each, name_bytes, each.reserved_range_size()));
  }
  for (DescriptorProto& message : messages) {
    WEIR_TRY(check_size(message, name_bytes,
                        message.reserved_range_size() + message.extension_range_size()));
    if (message.has_options()) restore_map_entry(*message.mutable_options());
    for (auto& field : *message.mutable_field()) drop_usual_json_name(field);
    WEIR_TRY(tidy(message, *message.mutable_nested_type(), name_bytes + message.name().size() + 1));
  }
  return {};
}

/// A message's index counts the entries of the maps before it, but `map<K, V>` is printed after all
/// messages. Such entries become plain messages, with a marker in place of their option.
void mark_leading_map_entries(DescriptorProto& message) {
  bool is_leading = false;
  for (int index = message.nested_type_size() - 1; index >= 0; --index) {
    DescriptorProto& nested = *message.mutable_nested_type(index);
    if (!nested.options().map_entry()) {
      is_leading = true;
      mark_leading_map_entries(nested);
    } else if (is_leading) {
      nested.mutable_options()->clear_map_entry();
      nested.add_reserved_name(map_entry_marker);
    }
  }
}

Result<std::string> print(FileDescriptorProto source, const library::DescriptorPool& imports) {
  for (DescriptorProto& message : *source.mutable_message_type()) mark_leading_map_entries(message);
  BuiltFile built(imports);
  WEIR_LET(file, built.build(source));
  constexpr ByteView option = "option map_entry = true;";
  std::string text = absl::StrReplaceAll(
      file->DebugString(), {{absl::StrCat("reserved \"", map_entry_marker, "\";"), option},
                            {absl::StrCat("reserved ", map_entry_marker, ";"), option}});
  absl::StripTrailingAsciiWhitespace(&text);
  return text + '\n';
}

bool have_same_indexes(const library::RepeatedPtrField<DescriptorProto>& left,
                       const library::RepeatedPtrField<DescriptorProto>& right) {
  return std::ranges::equal(left, right, [](const auto& one, const auto& other) {
    if (one.options().map_entry()) return other.options().map_entry();
    return one.name() == other.name() && have_same_indexes(one.nested_type(), other.nested_type());
  });
}

template <typename Element, typename Key>
void sort_by(library::RepeatedPtrField<Element>& elements, Key key, int first = 0) {
  std::stable_sort(
      elements.pointer_begin() + first, elements.pointer_end(),
      [&](const Element* left, const Element* right) { return key(*left) < key(*right); });
}

template <typename Declaration>
void sort_reserved(Declaration& declaration) {
  sort_by(*declaration.mutable_reserved_range(), [](const auto& range) { return range.start(); });
  sort_by(*declaration.mutable_reserved_name(), [](const std::string& name) { return name; });
}

template <typename Scope>
void sort_scope(Scope& scope, library::RepeatedPtrField<DescriptorProto>& messages) {
  for (auto& each : *scope.mutable_enum_type()) {
    // The first value is the default.
    sort_by(*each.mutable_value(), [](const auto& value) { return value.number(); }, 1);
    sort_reserved(each);
  }
  for (DescriptorProto& message : messages) {
    // The members of a oneof must stay together.
    std::map<int, int> least;
    for (const auto& field : message.field()) {
      if (!field.has_oneof_index()) continue;
      int& number = least.try_emplace(field.oneof_index(), field.number()).first->second;
      number = std::min(number, field.number());
    }
    sort_by(*message.mutable_field(), [&](const auto& field) {
      return std::pair(field.has_oneof_index() ? least[field.oneof_index()] : field.number(),
                       field.number());
    });
    sort_reserved(message);
    sort_scope(message, *message.mutable_nested_type());
  }
}

}  // namespace

Result<FileDescriptorProto> read_source(ByteView text, const Limits& limits) {
  // Libprotobuf would report a client's mistakes on standard error, amid the server's log.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  FileDescriptorProto file;
  // Every declaration in .proto text has a character that base64 lacks.
  if (Bytes serialized; absl::Base64Unescape(text, &serialized) && !serialized.empty()) {
    if (!file.ParsePartialFromString(serialized) || has_unparsed_option(file)) {
      return fail(ErrorCode::invalid_argument,
                  "the schema is neither .proto text nor a compiled file descriptor in base64");
    }
  } else {
    WEIR_LET(parsed, parse_text(text, limits.max_nesting));
    file = std::move(parsed);
  }
  file.set_name("default");
  file.clear_source_code_info();
  for (const auto& service : file.service()) WEIR_TRY(check_size(service, 0, 0));
  WEIR_TRY(tidy(file, *file.mutable_message_type(), file.package().size()));
  return file;
}

Result<const library::FileDescriptor*> build_in(library::DescriptorPool& pool,
                                                const FileDescriptorProto& source) {
  FirstError error;
  const library::FileDescriptor* const file = pool.BuildFileCollectingErrors(source, &error);
  if (file == nullptr) return fail(ErrorCode::invalid_argument, "{}", error.text);
  return file;
}

Result<const library::FileDescriptor*> BuiltFile::build(const FileDescriptorProto& source) {
  return build_in(pool_, source);
}

Result<std::string> write_source(const FileDescriptorProto& source,
                                 const library::DescriptorPool& imports, const Limits& limits) {
  BuiltFile built(imports);
  WEIR_LET(file, built.build(source));
  FileDescriptorProto resolved;
  file->CopyTo(&resolved);
  // The text is what is stored, so it must prove that it reads back.
  if (Result<std::string> text = print(resolved, imports)) {
    const Result<FileDescriptorProto> again = read_source(*text, limits);
    if (again && have_same_indexes(source.message_type(), again->message_type()) &&
        print(*again, imports).value_or("") == *text) {
      return text;
    }
  }
  std::string encoded = absl::Base64Escape(resolved.SerializeAsString());
  WEIR_TRY(read_source(encoded, limits));
  return encoded;
}

void sort_declarations(FileDescriptorProto& file) {
  const std::vector<std::string> unsorted(file.dependency().begin(), file.dependency().end());
  sort_by(*file.mutable_dependency(), [](const std::string& path) { return path; });
  for (auto* const places : {file.mutable_public_dependency(), file.mutable_weak_dependency()}) {
    for (int32_t& place : *places) {
      place = static_cast<int32_t>(std::ranges::find(file.dependency(), unsorted[place]) -
                                   file.dependency().begin());
    }
  }
  sort_scope(file, *file.mutable_message_type());
}

}  // namespace weir::protobuf
