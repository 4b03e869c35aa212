#include "avro/json.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>
#include <ranges>

#include "record/compression.hpp"
#include "schema/json_number.hpp"
#include "schema/json_parser.hpp"

namespace weir::avro {
namespace {

namespace scanning = schema::json;

/// Each call is given null to check a value without keeping it.
class JsonReader {
 public:
  JsonReader(ByteView text, size_t max_depth)
      : padded_(std::string(text).append(record::read_padding_bytes, '\0')),
        next_(padded_.data()),
        end_(next_ + text.size()),
        depth_left_(max_depth) {}

  bool document(Json* to) { return value(to) && scanning::skip_space(next_, end_) == end_; }
  [[nodiscard]] size_t position() const { return next_ - padded_.data(); }
  [[nodiscard]] bool is_too_deep() const { return is_too_deep_; }

 private:
  bool take(ByteView word) {
    next_ = scanning::skip_space(next_, end_);
    if (!ByteView(next_, end_).starts_with(word)) return false;
    next_ += word.size();
    return true;
  }

  bool value(Json* to) {
    if (take("[")) return container(Json::Kind::array, "]", to);
    if (take("{")) return container(Json::Kind::object, "}", to);
    if (take("null")) return true;
    if (*next_ == '"') {
      if (to != nullptr) to->kind = Json::Kind::string;
      return string(to != nullptr ? &to->text : nullptr);
    }
    const char* const first = next_;
    const bool is_boolean = take("true") || take("false");
    if (!is_boolean) {
      scanning::Number number;
      // The zero after the text ends a number that is the whole document.
      const char* const after = scanning::read_number(next_, end_ + 1, number);
      if (after == nullptr) return false;
      next_ = after;
    }
    if (to != nullptr) {
      to->kind = is_boolean ? Json::Kind::boolean : Json::Kind::number;
      to->text.assign(first, next_);
    }
    return true;
  }

  bool string(std::string* to) {
    next_ = scanning::skip_space(next_, end_);
    if (*next_ != '"') return false;
    const scanning::String found = scanning::read_string(next_, end_, scratch_);
    if (found.after == nullptr) return false;
    next_ = found.after;
    if (to != nullptr) *to = found.text;
    return true;
  }

  bool container(Json::Kind kind, ByteView closer, Json* to) {
    is_too_deep_ = depth_left_ == 0;
    if (is_too_deep_) return false;
    if (to != nullptr) to->kind = kind;
    if (take(closer)) return true;
    --depth_left_;
    do {
      Json* const item = to != nullptr ? &to->items.emplace_back() : nullptr;
      if (kind == Json::Kind::object &&
          !(string(item != nullptr ? &item->key : nullptr) && take(":"))) {
        return false;
      }
      if (!value(item)) return false;
    } while (take(","));
    ++depth_left_;
    return take(closer);
  }

  const std::string padded_;
  const char* next_;
  const char* const end_;
  size_t depth_left_;
  bool is_too_deep_ = false;
  std::string scratch_;
};

}  // namespace

const Json* Json::find(ByteView wanted) const {
  if (!is(Kind::object)) return nullptr;
  for (const Json& member : std::views::reverse(items)) {
    if (member.key == wanted) return &member;
  }
  return nullptr;
}

ByteView Json::string_at(ByteView wanted) const {
  const Json* member = find(wanted);
  return member != nullptr && member->is(Kind::string) ? ByteView(member->text) : ByteView();
}

int32_t Json::count_at(ByteView wanted) const {
  const Json* member = find(wanted);
  int32_t count = 0;
  return member != nullptr && member->is(Kind::number) && absl::SimpleAtoi(member->text, &count)
             ? count
             : -1;
}

void Json::add(ByteView new_key, Json value) {
  kind = Kind::object;
  value.key = new_key;
  items.push_back(std::move(value));
}

void Json::write(std::string& to) const {
  if (is(Kind::string)) return write_quoted(text, to);
  if (!is(Kind::array) && !is(Kind::object)) {
    to += is(Kind::null) ? ByteView("null") : text;
    return;
  }
  to += is(Kind::array) ? '[' : '{';
  for (const Json& item : items) {
    if (&item != items.data()) to += ',';
    if (is(Kind::object)) {
      write_quoted(item.key, to);
      to += ':';
    }
    item.write(to);
  }
  to += is(Kind::array) ? ']' : '}';
}

void Json::sort_members() {
  if (is(Kind::object)) std::ranges::stable_sort(items, {}, &Json::key);
  for (Json& item : items) item.sort_members();
}

Result<Json> parse_json(ByteView text, size_t max_depth) {
  if (!schema::is_utf8(text)) return fail(ErrorCode::invalid_argument, "the text is not UTF-8");
  JsonReader reader(text, max_depth);
  Json json;
  if (reader.document(&json)) return json;
  if (reader.is_too_deep()) {
    return fail(ErrorCode::limit_exceeded, "the JSON is nested deeper than max_nesting allows");
  }
  return fail(ErrorCode::invalid_argument, "the JSON is malformed at byte {}", reader.position());
}

bool is_json(ByteView text, size_t max_depth) {
  return schema::is_utf8(text) && JsonReader(text, max_depth).document(nullptr);
}

void write_quoted(ByteView text, std::string& to) {
  constexpr ByteView escaped = "\"\\\b\f\n\r\t";
  to += '"';
  for (const char byte : text) {
    if (static_cast<uint8_t>(byte) >= ' ' && byte != '"' && byte != '\\') {
      to += byte;
    } else if (const size_t place = escaped.find(byte); place != ByteView::npos) {
      to += {'\\', "\"\\bfnrt"[place]};
    } else {
      to += {'\\', 'u', '0', '0', "01"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
    }
  }
  to += '"';
}

}  // namespace weir::avro
