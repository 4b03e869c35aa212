#pragma once

#include <cstdint>
#include <string_view>

#include "base/result.hpp"

namespace weir::api {

/// A place in each partition, as people write it.
struct StartPosition {
  enum class Kind { start, end, offset, before_end, time };

  /// Reads `start` or `earliest`, `end` or `latest`, `42`, `-10`, `-1h`, `2026-03-01` or
  /// `2026-03-01T12:00:00Z`.
  [[nodiscard]] static Result<StartPosition> parse(std::string_view text);

  Kind kind = Kind::start;
  /// An offset, a count of records, or milliseconds since 1970, which are never negative.
  int64_t value = 0;
};

}  // namespace weir::api
