#include "json_schema/narrowing.hpp"

#include <absl/strings/str_cat.h>

#include "json_schema/annotations.hpp"
#include "json_schema/field.hpp"
#include "json_schema/keywords.hpp"

namespace weir::json_schema {
namespace {

class Narrowings {
 public:
  Narrowings(const Node& reader, const Node& writer) : reader_(reader), writer_(writer) {}

  std::vector<std::string> find(Types types) && {
    if (!compare_values(types)) return std::move(reasons_);
    if (compare_annotations(type_keyword, types)) types &= null_type;
    if (const Types allowed = own_types(reader_); (types & ~allowed) != 0) {
      return {absl::StrCat("must be ", names_of(allowed), " for the reader, but the writer allows ",
                           names_of((types & ~allowed) == null_type ? Types{null_type} : types))};
    }
    if ((types & number_types) != 0) compare_numbers();
    if ((types & string_type) != 0) {
      compare_counts("minLength", "maxLength");
      if (reader_.find("pattern") != nullptr &&
          reader_["pattern"].text != writer_["pattern"].text) {
        note("pattern");
      }
    }
    if ((types & array_type) != 0) {
      compare_counts("minItems", "maxItems");
      compare_counts("minContains", "maxContains");
      if (is_unique(reader_) && !is_unique(writer_)) note("uniqueItems");
    }
    if ((types & object_type) != 0) {
      compare_counts("minProperties", "maxProperties");
      compare_annotations(key_type_keyword, string_type);
    }
    return std::move(reasons_);
  }

 private:
  static bool is_unique(const Node& schema) {
    return schema.find("uniqueItems") != nullptr && schema["uniqueItems"].is_true();
  }

  void note(ByteView read, ByteView written) {
    reasons_.push_back(absl::StrCat("has ", read, " for the reader, but ",
                                    written.empty() ? "no such limit" : written,
                                    " for the writer"));
  }

  void note(ByteView keyword) {
    const auto spelled = [&](const Node& schema) {
      const Node* const value = schema.find(keyword);
      return value == nullptr ? "" : absl::StrCat(keyword, " ", excerpt(text_of(*value)));
    };
    note(spelled(reader_), spelled(writer_));
  }

  /// Returns whether the reader lists every value of these types that the writer allows, or none.
  bool compare_values(Types types) {
    const auto read = listed_values(reader_);
    if (!read) return true;
    const auto written = listed_values(writer_);
    absl::flat_hash_set<std::string> allowed;
    for (const Node& value : *read) allowed.insert(text_of(value, Style::comparable));
    if (!written && (types != null_type || !allowed.contains("null"))) {
      note(reader_.find("const") != nullptr ? "const" : "enum");
    }
    for (const Node& value : written.value_or(std::span<const Node>())) {
      if (!value.is(types) || allowed.contains(text_of(value, Style::comparable))) continue;
      reasons_.push_back("may be " + excerpt(text_of(value)) + ", which the reader does not list");
      break;
    }
    return reasons_.empty();
  }

  /// Returns whether SQL's types settle the matter, so that other keywords add nothing.
  bool compare_annotations(ByteView keyword, Types types) {
    const std::optional<duckdb::LogicalType> read = type_named(reader_.string(keyword));
    if (!read || (types & ~null_type) == 0) return false;
    const std::optional<duckdb::LogicalType> written = type_named(writer_.string(keyword));
    if (written) {
      if (!widens(*written, *read)) note("the type " + read->ToString(), written->ToString());
      return true;
    }
    const ByteView format = reader_.string("format");
    if ((types & string_type) != 0 && (format.empty() || format != writer_.string("format"))) {
      note("the type " + read->ToString(), "any string");
    }
    return !reasons_.empty();
  }

  void compare_numbers() {
    for (const bool is_maximum : {true, false}) {
      const std::optional<Bound> read = bound_of(reader_, is_maximum);
      const std::optional<Bound> written = bound_of(writer_, is_maximum);
      if (read && (!written || std::pair(read->value, !read->is_exclusive) <
                                   std::pair(written->value, !written->is_exclusive))) {
        note(read->text, written ? written->text : "");
      }
    }
    const Node& read = reader_["multipleOf"];
    const Node& written = writer_["multipleOf"];
    if (read.is(number_types) && !(written.is(number_types) && is_multiple(written, read))) {
      note("multipleOf");
    }
  }

  void compare_counts(ByteView least, ByteView most) {
    if (reader_.number(least).value_or(0) > writer_.number(least).value_or(0)) note(least);
    const std::optional<long double> read = reader_.number(most);
    const std::optional<long double> written = writer_.number(most);
    if (read && (!written || *read < *written)) note(most);
  }

  const Node& reader_;
  const Node& writer_;
  std::vector<std::string> reasons_;
};

}  // namespace

std::vector<std::string> narrowings(const Node& reader, const Node& writer, Types types) {
  return Narrowings(reader, writer).find(types);
}

}  // namespace weir::json_schema
