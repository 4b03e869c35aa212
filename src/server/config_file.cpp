#include "server/config_file.hpp"

#include <toml++/toml.h>

#include <filesystem>

namespace weir::server {

Result<std::vector<ConfigEntry>> read_config_file(const std::string& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) {
    return fail(ErrorCode::not_found, "there is no configuration file at {}; check --config", path);
  }
  toml::table table;
  try {
    table = toml::parse_file(path);
  } catch (const toml::parse_error& error) {
    return fail(ErrorCode::invalid_argument, "cannot read {} as TOML, at line {}: {}", path,
                error.source().begin.line, error.description());
  }
  std::vector<ConfigEntry> entries;
  for (const auto& [key, node] : table) {
    ConfigEntry& entry = entries.emplace_back(std::string(key.str()), "", key.source().begin.line);
    if (const auto* text = node.as_string()) {
      entry.value = text->get();
    } else if (const auto* number = node.as_integer()) {
      entry.value = std::to_string(number->get());
    } else if (const auto* flag = node.as_boolean()) {
      entry.value = flag->get() ? "true" : "false";
    } else {
      return fail(ErrorCode::invalid_argument,
                  "{} line {}: '{}' must be a string, an integer or a boolean, outside any section",
                  path, entry.line, entry.key);
    }
  }
  return entries;
}

}  // namespace weir::server
