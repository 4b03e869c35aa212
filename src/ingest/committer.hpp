#pragma once

#include <memory>
#include <vector>

#include "ingest/staging.hpp"

namespace weir::txn {
class Service;
}

namespace weir::ingest {

/// Where the records for one partition went. Other writers' may lie between them.
struct Written {
  StreamId stream;
  PartitionId partition;
  Offset first;
  Offset last;
  uint64_t count = 0;
};

/// Appends staged batches so that all of them become visible or none. Thread-safe.
class Committer {
 public:
  Committer(streams::Streams& streams, txn::Service& transactions);
  ~Committer();

  /// Blocks until the batches are durable and every later cut has them, and leaves `staging` empty
  /// whatever happens. `is_cancelled` is asked between writes, and gives up as `unavailable`. After
  /// any failure but `outcome_unknown`, nothing is visible.
  ///
  /// With `expected`, all must be for one partition and fit one batch, which lands at that offset
  /// or fails as `unexpected_offset`.
  [[nodiscard]] Result<std::vector<Written>> commit(const Caller& caller, Staging& staging,
                                                    const std::function<bool()>& is_cancelled,
                                                    std::optional<Offset> expected = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::ingest
