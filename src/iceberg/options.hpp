#pragma once

#include "base/runtime.hpp"

namespace weir::iceberg {

struct Options {
  /// How often tables follow their streams unasked.
  Duration interval = std::chrono::seconds(20);
  /// How long a snapshot stays readable once another has replaced it.
  Duration snapshot_age = std::chrono::hours(1);
};

}  // namespace weir::iceberg
