#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/runtime.hpp"

/// Quantities as people write them in flags, variables and files.
namespace weir::server {

[[nodiscard]] Result<uint64_t> parse_count(std::string_view text, uint64_t least, uint64_t most);
/// Reads `4096`, `64KiB`, `1.5GiB` or `500MB`.
[[nodiscard]] Result<uint64_t> parse_size(std::string_view text, uint64_t least, uint64_t most);
/// Reads `250ms`, `30s`, `10m`, `1.5h` or `7d`.
[[nodiscard]] Result<Duration> parse_duration(std::string_view text);

/// In the largest binary unit that is exact.
[[nodiscard]] std::string format_size(uint64_t bytes);

}  // namespace weir::server
