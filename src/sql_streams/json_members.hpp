#pragma once

#include "schema/json_text.hpp"

namespace weir::sql_streams {

struct JsonMember {
  /// Without escapes. It lasts until the next member is read.
  ByteView key;
  /// These two are as they were written.
  ByteView quoted_key;
  ByteView value;
};

/// `object` is valid JSON that starts with a brace, and has `record::read_padding_bytes` after it.
template <typename Visit>
void for_each_member(ByteView object, std::string& scratch, Visit visit) {
  namespace json = schema::json;
  const char* const end = object.end();
  for (const char* next = json::skip_space(object.begin() + 1, end); *next != '}';) {
    const char* const first = next;
    const json::String key = json::read_string(next, end, scratch);
    const char* const start = json::skip_space(json::skip_space(key.after, end) + 1, end);
    next = json::skip_space(json::skip_value(start, end), end);
    const ByteView value = json::trim_end(ByteView(start, next));
    visit(JsonMember{key.text, ByteView(first, key.after), value});
    if (*next == ',') next = json::skip_space(next + 1, end);
  }
}

}  // namespace weir::sql_streams
