#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"

namespace weir::server {

struct ConfigEntry {
  std::string key;
  /// As it would be written after a flag.
  std::string value;
  unsigned line = 0;
};

/// Reads a TOML file of top-level strings, integers and booleans.
[[nodiscard]] Result<std::vector<ConfigEntry>> read_config_file(const std::string& path);

}  // namespace weir::server
