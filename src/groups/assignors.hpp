#pragma once

#include "groups/subscriptions.hpp"

namespace weir::groups {

enum class Assignor {
  /// Evens out the members' counts of partitions, and moves as few as it can.
  uniform,
  /// As `uniform`, but within each set of streams that have the same subscribers and the same count
  /// of partitions. One member gets partition n of every stream in the set, so it can join them.
  range,
  /// For share groups: gives each subscriber of a stream an equal stretch of its partitions.
  /// Neighbours share the partition where their stretches meet.
  simple,
};

[[nodiscard]] ByteView name_of(Assignor assignor);
/// Those that a consumer may ask for.
[[nodiscard]] std::optional<Assignor> consumer_assignor(ByteView name);

struct Candidate {
  /// Candidates that subscribe alike should share one object, which saves time.
  const Sources* sources = nullptr;
  /// What it had before the call, and what it gets.
  Partitions partitions;
};

/// Gives out every partition that has a subscriber.
void assign(Assignor assignor, std::vector<Candidate>& candidates);

}  // namespace weir::groups
