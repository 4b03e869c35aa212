#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <utility>

namespace weir::log {
namespace {

spdlog::level::level_enum to_spdlog(Level level) {
  using namespace spdlog::level;
  return std::array{spdlog::level::debug, spdlog::level::info, warn, err,
                    off}[std::to_underlying(level)];
}

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("time=%Y-%m-%dT%H:%M:%S.%eZ level=%l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return instance;
}

std::string quoted_if_needed(std::string_view value) {
  const auto is_plain = [](char letter) {
    return letter > ' ' && letter <= '~' && letter != '"' && letter != '=' && letter != '\\';
  };
  if (!value.empty() && std::ranges::all_of(value, is_plain)) return std::string(value);
  return fmt::format("{:?}", value);
}

}  // namespace

void set_level(Level least) { logger().set_level(to_spdlog(least)); }

void write(Level level, std::string_view event, Fields fields) {
  if (!logger().should_log(to_spdlog(level))) return;
  std::string line = "msg=" + quoted_if_needed(event);
  for (const Field& field : fields) {
    line += fmt::format(" {}={}", field.key, quoted_if_needed(field.value));
  }
  logger().log(to_spdlog(level), line);
}

}  // namespace weir::log
