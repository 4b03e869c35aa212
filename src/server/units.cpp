#include "server/units.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "base/bytes.hpp"

namespace weir::server {
namespace {

struct Unit {
  std::string_view name;
  uint64_t factor;
};

constexpr auto size_units = std::to_array<Unit>({{"TiB", 1024 * gib},
                                                 {"GiB", gib},
                                                 {"MiB", mib},
                                                 {"KiB", kib},
                                                 {"", 1},
                                                 {"B", 1},
                                                 {"KB", 1'000},
                                                 {"MB", 1'000'000},
                                                 {"GB", 1'000'000'000},
                                                 {"TB", 1'000'000'000'000}});

constexpr uint64_t second_ns = 1'000'000'000;
constexpr auto duration_units = std::to_array<Unit>({{"ms", second_ns / 1'000},
                                                     {"s", second_ns},
                                                     {"m", 60 * second_ns},
                                                     {"h", 3'600 * second_ns},
                                                     {"d", 86'400 * second_ns}});

std::optional<uint64_t> parse_scaled(std::string_view text, std::span<const Unit> units) {
  // Low enough that adding the result to a clock or a position cannot overflow.
  constexpr double largest = 0x1p62;
  double number = 0;
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  const std::string_view suffix = absl::StripAsciiWhitespace(std::string_view(end, text.end()));
  for (const Unit& unit : units) {
    const double scaled = number * static_cast<double>(unit.factor);
    if (absl::EqualsIgnoreCase(suffix, unit.name) && scaled < largest) return std::llround(scaled);
  }
  return std::nullopt;
}

}  // namespace

Result<uint64_t> parse_count(std::string_view text, uint64_t least, uint64_t most) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error == std::errc() && end == text.end() && least <= count && count <= most) return count;
  return fail(ErrorCode::invalid_argument, "'{}' is not a whole number from {} to {}", text, least,
              most);
}

Result<uint64_t> parse_size(std::string_view text, uint64_t least, uint64_t most) {
  const std::optional<uint64_t> bytes = parse_scaled(text, size_units);
  if (bytes && least <= *bytes && *bytes <= most) return *bytes;
  return fail(ErrorCode::invalid_argument, "'{}' is not a size from {} to {}", text,
              format_size(least), format_size(most));
}

Result<Duration> parse_duration(std::string_view text) {
  if (const auto count = parse_scaled(text, duration_units))
    return std::chrono::nanoseconds(*count);
  return fail(ErrorCode::invalid_argument,
              "'{}' is not a duration; write it like 250ms, 30s, 10m, 1h or 7d", text);
}

std::string format_size(uint64_t bytes) {
  for (const Unit& unit : size_units) {
    if (bytes >= unit.factor && bytes % unit.factor == 0) {
      return fmt::format("{}{}", bytes / unit.factor, unit.name);
    }
  }
  return "0";
}

}  // namespace weir::server
