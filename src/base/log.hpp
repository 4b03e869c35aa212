#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/ids.hpp"

/// Structured logs on standard error, one event a line as `key=value` pairs (logfmt).
/// Thread-safe. Values are quoted and escaped, so a user's text cannot forge a line or a key.
namespace weir::log {

enum class Level { debug, info, warning, error, off };

struct Field {
  Field(std::string_view name, std::string_view text) : key(name), value(text) {}
  Field(std::string_view name, std::integral auto number)
      : key(name), value(std::to_string(number)) {}
  template <typename Tag, typename Integer>
  Field(std::string_view name, Quantity<Tag, Integer> quantity) : Field(name, quantity.value) {}

  std::string_view key;
  std::string value;
};

using Fields = std::initializer_list<Field>;

void set_level(Level least);
void write(Level level, std::string_view event, Fields fields);

inline void debug(std::string_view event, Fields fields = {}) {
  write(Level::debug, event, fields);
}
inline void info(std::string_view event, Fields fields = {}) { write(Level::info, event, fields); }
inline void warning(std::string_view event, Fields fields = {}) {
  write(Level::warning, event, fields);
}
inline void error(std::string_view event, Fields fields = {}) {
  write(Level::error, event, fields);
}

}  // namespace weir::log
