#include "api/documents.hpp"

#include <algorithm>

#include "schema/json_text.hpp"

namespace weir::api {

namespace json = schema::json;

DocumentSplitter::DocumentSplitter(ByteView body) : body_(body) {
  const ByteView text = json::trim(body);
  is_array_ = text.starts_with('[');
  next_ = text.data() + (is_array_ ? 1 : 0);
  end_ = text.data() + text.size();
}

const char* DocumentSplitter::end_of_value(const char* from) const {
  if (*from != '{' && *from != '[' && *from != '"') {
    return std::min(json::find<',', ']', '\n'>(from + 1, end_), end_);
  }
  size_t depth = 0;
  for (; from < end_; from = json::find<'"', '{', '}', '[', ']'>(from + 1, end_)) {
    if (*from == '"') {
      from = json::find<'"', '\\', '\n'>(from + 1, end_);
      while (from + 1 < end_ && *from == '\\') from = json::find<'"', '\\', '\n'>(from + 2, end_);
      if (from >= end_ || *from != '"') break;
    } else {
      depth += *from == '{' || *from == '[' ? 1 : -1;
    }
    if (depth == 0) return from + 1;
  }
  return std::min(from, end_);
}

Answer<std::optional<ByteView>> DocumentSplitter::next() {
  next_ = json::skip_space(next_, end_);
  if (next_ == end_) {
    if (is_array_) return malformed("the array does not end");
    return std::nullopt;
  }
  if (is_array_ && *next_ == ']') {
    if (next_ + 1 != end_) {
      next_ = json::skip_space(next_ + 1, end_);
      return malformed("there is more after the array");
    }
    return std::nullopt;
  }
  if (is_array_ && !std::exchange(is_first_, false)) {
    if (*next_ != ',') return malformed("a comma or the array's end is missing");
    next_ = json::skip_space(next_ + 1, end_);
    if (next_ == end_ || *next_ == ']') return malformed("no value follows a comma");
  }
  const char* const first = std::exchange(next_, end_of_value(next_));
  return json::trim_end(ByteView(first, next_));
}

size_t DocumentSplitter::line_of(const char* place) const {
  return 1 + std::count(body_.data(), place, '\n');
}

std::unexpected<Problem> DocumentSplitter::malformed(std::string_view how) const {
  const size_t line = line_of(next_);
  std::unexpected<Problem> problem = reject(400, "line {}: {}; nothing was stored", line, how);
  problem.error().line = line;
  return problem;
}

Problem DocumentSplitter::blame(ByteView document, size_t index, Problem problem) const {
  problem.line = line_of(document.data());
  problem.message =
      fmt::format("line {}{}: {}; nothing was stored", problem.line,
                  is_array_ ? fmt::format(", element {}", index + 1) : "", problem.message);
  return problem;
}

std::optional<ByteView> MemberFinder::find(ByteView object) {
  if (!object.starts_with('{') || !object.ends_with('}')) return std::nullopt;
  const char* const end = object.data() + object.size();
  for (const char* next = object.data(); next < end && (*next == '{' || *next == ',');) {
    next = json::skip_space(next + 1, end);
    const json::String name =
        *next == '"' ? json::read_string(next, end, scratch_) : json::String();
    if (name.after == nullptr) break;
    const char* const colon = json::skip_space(name.after, end);
    if (*colon != ':') break;
    const char* const value = json::skip_space(colon + 1, end);
    const char* const after = checker_.skip(value, end, 1);
    if (after == nullptr) break;
    if (name.text == name_) {
      if (*value == 'n') break;
      return *value == '"' ? json::read_string(value, end, scratch_).text : ByteView(value, after);
    }
    next = json::skip_space(after, end);
  }
  return std::nullopt;
}

}  // namespace weir::api
