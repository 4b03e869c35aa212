#include "api/start_position.hpp"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include "api/problem.hpp"
#include "base/runtime.hpp"

namespace weir::api {
namespace {

std::optional<absl::Time> parse_moment(std::string_view text) {
  if (text.starts_with('-')) {
    // Abseil's longest unit is the hour.
    std::string spelled = absl::AsciiStrToLower(text);
    const bool is_days = spelled.ends_with('d');
    if (is_days) spelled.back() = 'h';
    absl::Duration age;
    if (!absl::ParseDuration(spelled, &age) || age == -absl::InfiniteDuration()) return {};
    return absl::FromUnixMillis(system_runtime().wall_time().value) + age * (is_days ? 24 : 1);
  }
  for (const char* format :
       {"%E4Y-%m-%d%ET%H:%M:%E*S%Ez", "%E4Y-%m-%d%ET%H:%M:%E*S", "%E4Y-%m-%d"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return std::nullopt;
}

}  // namespace

Result<StartPosition> StartPosition::parse(std::string_view text) {
  if (text == "start" || text == "earliest") return StartPosition{Kind::start};
  if (text == "end" || text == "latest") return StartPosition{Kind::end};
  if (const std::optional<int64_t> number = parse_number(text, -INT64_MAX, INT64_MAX)) {
    return StartPosition{text.starts_with('-') ? Kind::before_end : Kind::offset,
                         std::abs(*number)};
  }
  if (const std::optional<absl::Time> moment = parse_moment(text)) {
    // To a broker, negative times mean other things.
    return StartPosition{Kind::time, std::max<int64_t>(absl::ToUnixMillis(*moment), 0)};
  }
  return fail(ErrorCode::invalid_argument,
              "'{}' is not start, end, an offset, a count such as -10, an age such as -1h, or a "
              "time such as 2026-03-01T12:00:00Z",
              text);
}

}  // namespace weir::api
