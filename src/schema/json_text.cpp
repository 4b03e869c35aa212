#include "schema/json_text.hpp"

#include <charconv>

#include "schema/json_parser.hpp"

namespace weir::schema::json {
namespace {

constexpr int unicode_escape_bytes = 6;

std::optional<uint32_t> read_code_unit(const char*& next, const char* end) {
  if (end - next < unicode_escape_bytes || next[0] != '\\' || next[1] != 'u') return std::nullopt;
  uint32_t unit = 0;
  const char* const digits = next + 2;
  next += unicode_escape_bytes;
  if (std::from_chars(digits, next, unit, 16).ptr != next) return std::nullopt;
  return unit;
}

void append_utf8(uint32_t point, std::string& text) {
  const int continuations = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
  constexpr uint8_t leads[] = {0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(leads[continuations] | point >> (6 * continuations));
  for (int left = continuations - 1; left >= 0; --left) {
    text += static_cast<char>(0x80 | (point >> (6 * left) & 0x3F));
  }
}

/// Appends what the escape at `next` stands for. False if it is malformed or half of a pair.
bool unescape(const char*& next, const char* end, std::string& text) {
  if (const size_t simple = ByteView("\"\\/bfnrt").find(next[1]); simple != ByteView::npos) {
    text += "\"\\/\b\f\n\r\t"[simple];
    next += 2;
    return true;
  }
  std::optional<uint32_t> point = read_code_unit(next, end);
  if (!point) return false;
  if (*point >= 0xD800 && *point < 0xE000) {
    const std::optional<uint32_t> low = read_code_unit(next, end);
    if (*point >= 0xDC00 || !low || *low < 0xDC00 || *low >= 0xE000) return false;
    point = 0x10000 + ((*point - 0xD800) << 10) + (*low - 0xDC00);
  }
  append_utf8(*point, text);
  return true;
}

}  // namespace

const char* skip_container(const char* next, const char* end) {
  size_t depth = 0;
  do {
    next = find<'"', '{', '}', '[', ']'>(next, end);
    const char found = *next++;
    if (found == '"') {
      next = skip_rest_of_string(next, end);
    } else if (found == '{' || found == '[') {
      ++depth;
    } else {
      --depth;
    }
  } while (depth > 0);
  return next;
}

String detail::read_unusual_string(const char* first, const char* end, std::string& scratch) {
  scratch.clear();
  bool ascii = true;
  const char* copied = first;
  const char* next = skip_plain_text(first, end);
  for (; next < end && *next != '"'; next = skip_plain_text(next, end)) {
    if (*next == '\\') {
      scratch.append(copied, next);
      if (!unescape(next, end, scratch)) return {};
      copied = next;
    } else if (static_cast<uint8_t>(*next) < ' ') {
      return {};
    } else {
      ascii = false;
      while (next < end && static_cast<uint8_t>(*next) >= 0x80) ++next;
    }
  }
  if (next >= end || (!ascii && !is_utf8(ByteView(first, next)))) return {};
  if (copied == first) return {ByteView(first, next), next + 1};
  scratch.append(copied, next);
  const size_t size = scratch.size();
  scratch.append(Block::size, '\0');
  return {ByteView(scratch).substr(0, size), next + 1};
}

}  // namespace weir::schema::json
