#include <absl/time/time.h>

#include "cli/commands.hpp"
#include "server/units.hpp"

namespace weir::cli {

Result<StartPosition> StartPosition::parse(std::string_view text) {
  if (text == "start" || text == "earliest") return StartPosition{Kind::start};
  if (text == "end" || text == "latest") return StartPosition{Kind::end};
  const auto at_time = [](int64_t milliseconds) {
    // To a broker, negative times mean other things.
    return StartPosition{Kind::time, std::max<int64_t>(milliseconds, 0)};
  };
  const bool counts_back = text.starts_with('-');
  const std::string_view amount = text.substr(counts_back ? 1 : 0);
  if (const auto count = server::parse_count(amount, 0, INT64_MAX)) {
    return StartPosition{counts_back ? Kind::before_end : Kind::offset,
                         static_cast<int64_t>(*count)};
  }
  if (const auto age = server::parse_duration(amount); age && counts_back) {
    return at_time(system_runtime().wall_time().value - *age / std::chrono::milliseconds(1));
  }
  for (const char* format :
       {"%E4Y-%m-%d%ET%H:%M:%E*S%Ez", "%E4Y-%m-%d%ET%H:%M:%E*S", "%E4Y-%m-%d"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) {
      return at_time(absl::ToUnixMillis(time));
    }
  }
  return fail(ErrorCode::invalid_argument,
              "'{}' is not start, end, an offset, a count such as -10, an age such as -1h, or a "
              "time such as 2026-03-01T12:00:00Z",
              text);
}

}  // namespace weir::cli
