#pragma once

#include <cstdint>
#include <random>

namespace weir::sim {

/// The one source of chance in a simulation, so that a seed replays it.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t next() { return engine_(); }
  uint64_t below(uint64_t bound) { return engine_() % bound; }
  /// Both ends included.
  uint64_t between(uint64_t least, uint64_t greatest) {
    return least + below(greatest - least + 1);
  }
  bool one_in(uint64_t chances) { return below(chances) == 0; }

  auto& pick(auto& choices) { return choices[below(choices.size())]; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace weir::sim
