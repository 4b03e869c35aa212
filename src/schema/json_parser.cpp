#include "schema/json_parser.hpp"

#include <simdjson.h>

#include "record/compression.hpp"
#include "schema/iso8601.hpp"

namespace weir::schema {

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;

static_assert(simdjson::SIMDJSON_PADDING <= record::read_padding_bytes);

/// Visits every value of one record, since simdjson checks only what is visited.
class JsonParser::Walk {
 public:
  Walk(const Limits& limits, Appearance position, const char* end)
      : limits_(limits), position_(position), end_(end) {}

  error_code top_level(ondemand::object record, const KeyIndex& columns, Summary& summary) {
    Shape& root = summary.root;
    return members(record, 1, [&](ByteView key) -> Shape& {
      if (key.size() > max_key_bytes) {
        summary.has_long_keys = true;
        return ignored_;
      }
      if (root.keys.find(key) != KeyIndex::none) {
        summary.repeats_keys = true;
      } else if (root.fields.size() >= limits_.max_inferred_columns &&
                 columns.find(key) == KeyIndex::none) {
        summary.overflowed = true;
        return ignored_;
      }
      return root.field(key, position_).shape;
    });
  }

 private:
  template <typename ShapeFor>
  error_code members(ondemand::object object, size_t depth, ShapeFor shape_for) {
    for (auto entry : object) {
      ondemand::field field;
      ByteView key;
      SIMDJSON_TRY(std::move(entry).get(field));
      SIMDJSON_TRY(field.unescaped_key().get(key));
      ++position_.ordinal;
      SIMDJSON_TRY(any(field.value(), shape_for(key), depth));
    }
    return simdjson::SUCCESS;
  }

  error_code any(ondemand::value value, Shape& shape, size_t depth) {
    const ByteView token = json::trim_end(value.raw_json_token());
    if (token.starts_with('{') || token.starts_with('[')) {
      if (depth >= limits_.max_nesting) return simdjson::DEPTH_ERROR;
      return token[0] == '{' ? object(value, shape, depth + 1) : array(value, shape, depth + 1);
    }
    if (token.starts_with('"')) {
      ByteView text;
      SIMDJSON_TRY(value.get_string().get(text));
      shape.add_kinds(set_of(kind_of_string(text)));
    } else if (token == "true" || token == "false") {
      shape.add_kinds(set_of(Kind::boolean));
    } else if (token == "null") {
      shape.add_kinds(set_of(Kind::null));
    } else {
      // simdjson's own conversions would round long numbers and refuse large ones.
      json::Number number;
      if (json::read_number(token.data(), end_, number) != token.end()) return simdjson::TAPE_ERROR;
      shape.add_kinds(set_of(Kind::number));
      shape.numbers.merge(json::range_of(number));
    }
    return simdjson::SUCCESS;
  }

  error_code object(ondemand::value value, Shape& shape, size_t depth) {
    ondemand::object fields;
    SIMDJSON_TRY(value.get_object().get(fields));
    shape.add_kinds(set_of(Kind::object));
    return members(fields, depth, [&](ByteView key) -> Shape& {
      const bool is_new = !shape.is_map() && shape.keys.find(key) == KeyIndex::none;
      // One record can hold millions of keys, so the bound cannot wait for the merge.
      if (!shape.opaque && is_new && ++added_fields_ > 10 * max_weight(limits_)) {
        shape.become_opaque();
      }
      return shape.opaque ? ignored_ : shape.member(key, position_);
    });
  }

  error_code array(ondemand::value value, Shape& shape, size_t depth) {
    ondemand::array elements;
    SIMDJSON_TRY(value.get_array().get(elements));
    shape.add_kinds(set_of(Kind::array));
    for (auto entry : elements) {
      ondemand::value element;
      SIMDJSON_TRY(entry.get(element));
      SIMDJSON_TRY(any(element, shape.opaque ? ignored_ : shape.element.front(), depth));
    }
    return simdjson::SUCCESS;
  }

  const Limits& limits_;
  Appearance position_;
  const char* end_;
  size_t added_fields_ = 0;
  Shape ignored_{.opaque = true};
};

struct JsonParser::State {
  Limits limits;
  ondemand::parser parser;
};

bool is_utf8(ByteView text) { return simdjson::validate_utf8(text); }

JsonParser::JsonParser(const Limits& limits) : state_(std::make_unique<State>()) {
  state_->limits = limits;
}

JsonParser::~JsonParser() = default;

Result<Summary> JsonParser::summarize(ByteView object, Appearance position,
                                      const KeyIndex& columns) {
  Summary summary;
  const error_code outcome = [&] {
    ondemand::document document;
    ondemand::object record;
    const size_t readable = object.size() + record::read_padding_bytes;
    SIMDJSON_TRY(state_->parser.iterate(object.data(), object.size(), readable).get(document));
    SIMDJSON_TRY(document.get_object().get(record));
    SIMDJSON_TRY(Walk(state_->limits, position, object.end()).top_level(record, columns, summary));
    return document.at_end() ? simdjson::SUCCESS : simdjson::TRAILING_CONTENT;
  }();
  const auto invalid = [](ByteView why) {
    return fail(ErrorCode::invalid_argument, "invalid JSON: {}", why);
  };
  switch (outcome) {
    case simdjson::SUCCESS:
      return summary;
    case simdjson::MEMALLOC:
      throw std::bad_alloc();
    case simdjson::DEPTH_ERROR:
      return fail(ErrorCode::limit_exceeded, "JSON is nested deeper than max_nesting ({})",
                  state_->limits.max_nesting);
    case simdjson::UTF8_ERROR:
      return invalid("the text is not UTF-8");
    case simdjson::STRING_ERROR:
      return invalid("a string has a malformed escape");
    case simdjson::UNESCAPED_CHARS:
      return invalid("a string has an unescaped control character");
    case simdjson::UNCLOSED_STRING:
      return invalid("a string is not closed");
    case simdjson::INCOMPLETE_ARRAY_OR_OBJECT:
      return invalid("the text does not end with the object's closing brace");
    case simdjson::TRAILING_CONTENT:
      return invalid("more text follows the object");
    default:
      return invalid("a key, value, comma, colon or bracket is missing or malformed");
  }
}

}  // namespace weir::schema
