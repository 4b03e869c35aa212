#pragma once

#include "lake_builder/workshop.hpp"

namespace weir::lake_builder {

struct Request {
  Depth depth = Depth::exact;
  /// As in `Goal`.
  bool spares_revised = false;
  LogicalTime published;
  /// It takes one thread, and lets compaction go on past its cut.
  bool is_in_background = false;
  Cancelled is_cancelled;
  /// Asked after each change, whether to leave the rest for another turn.
  std::function<bool()> must_end = [] { return false; };
};

struct Outcome {
  Built built;
  bool is_done = false;
  /// Some files still hold records that have been erased or compacted away.
  bool has_revised = false;
  /// How long it took to build such files again.
  Duration revising{};
};

/// Brings a stream's files up to a new cut. A stream has one turn at a time. Blocks.
[[nodiscard]] Result<Outcome> take_turn(Workshop& workshop, const Caller& caller, StreamId stream,
                                        const Request& request);

}  // namespace weir::lake_builder
