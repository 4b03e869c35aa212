#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

namespace weir::sim {

struct Seeds {
  uint64_t first;
  uint64_t count;
};

/// Replay one failure with WEIR_TEST_FIRST_SEED=N WEIR_TEST_SEEDS=1. WEIR_TEST_MOST_SEEDS only
/// lowers the usual count, for slow builds.
inline Seeds seeds(uint64_t usual_count) {
  const auto setting = [](const char* name, uint64_t otherwise) -> uint64_t {
    const char* const text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : otherwise;
  };
  return {setting("WEIR_TEST_FIRST_SEED", 1),
          setting("WEIR_TEST_SEEDS",
                  std::min(usual_count, setting("WEIR_TEST_MOST_SEEDS", usual_count)))};
}

}  // namespace weir::sim
