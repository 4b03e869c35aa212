#pragma once

#include "schema/json_text.hpp"

/// Steps through untrusted JSON text. Each returns the place after what it has read, or null if
/// that is malformed. A value may overshoot the end by less than the padding, and then what holds
/// it is malformed.
namespace weir::schema::json {

/// Calls `item` with the start of each item of the object or array that opens at `next`.
template <char Closing, typename Item>
[[gnu::always_inline]] inline const char* read_items(const char* next, const char* end, Item item) {
  next = skip_space(next + 1, end);
  if (*next == Closing && next < end) return next + 1;
  while (next < end) {
    next = item(next);
    if (next == nullptr) return nullptr;
    if (*next != ',') {
      next = skip_space(next, end);
      if (*next == Closing && next < end) return next + 1;
      if (*next != ',') return nullptr;
    }
    next = skip_space(next + 1, end);
  }
  return nullptr;
}

[[gnu::always_inline]] inline const char* read_null(const char* next) {
  return std::memcmp(next, "null", 4) == 0 ? next + 4 : nullptr;
}

[[gnu::always_inline]] inline const char* read_boolean(const char* next) {
  // Flags are as good as random, so this does not branch on which one it is.
  const int is_false = int{*next == 'f'};
  const char* const last_four = next + is_false;
  return std::memcmp(last_four, &"truealse"[4 * is_false], 4) == 0 ? last_four + 4 : nullptr;
}

/// Reads a key and its colon.
inline String read_key(const char* next, const char* end, std::string& scratch) {
  if (*next != '"') return {};
  const String key = read_string(next, end, scratch);
  if (key.after == nullptr) return {};
  const char* const colon = skip_space(key.after, end);
  return *colon == ':' ? String{key.text, colon + 1} : String{};
}

}  // namespace weir::schema::json
