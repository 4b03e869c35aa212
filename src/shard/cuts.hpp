#pragma once

#include <deque>
#include <mutex>

#include "journal/logical_clock.hpp"
#include "shard/shard.hpp"

namespace weir::shard {

/// Takes cuts, and carries out transactions' decisions so that no cut splits one: both reach every
/// shard in the same order. Thread-safe.
class Cuts {
 public:
  explicit Cuts(journal::LogicalClock& clock) : clock_(clock) {}

  void take(std::span<const std::unique_ptr<Shard>> shards, Callback<Result<Cut>> done);
  /// The oldest cut that is still in use, given `taken`, which is one.
  [[nodiscard]] Cut oldest(Cut taken);

  /// A transaction's partitions on one shard.
  struct Part {
    Shard* shard;
    std::vector<Route> routes;
  };
  void end_transaction(const Marker& marker, std::vector<Part> parts, Callback<Status> done);

 private:
  struct Taken {
    LogicalTime time;
    std::weak_ptr<const std::vector<OpenTransaction>> undecided;
  };

  journal::LogicalClock& clock_;
  std::mutex mutex_;
  /// Oldest first.
  std::deque<Taken> taken_;
};

}  // namespace weir::shard
