#pragma once

#include "workflows/runner.hpp"

namespace weir::workflows {

/// Shared by the files that define `Service`'s calls.
struct Service::State {
  static constexpr uint64_t no_runners = UINT64_MAX;

  State(tables::Database& database, Connect connect);

  /// Starts the runners that the definitions need, and has all of them plan again.
  void replan();
  void follow_catalog();
  /// As `Service::await`.
  [[nodiscard]] sql::Outcome<void> await(TenantId tenant, const Runner::Matters& matters,
                                         std::chrono::milliseconds timeout,
                                         const commits::Log::IsCancelled& is_cancelled);
  [[nodiscard]] std::vector<std::shared_ptr<Runner>> runners_of(TenantId tenant, bool is_behind);

  Workshop workshop;
  std::mutex mutex;
  std::map<Assignment, std::shared_ptr<Runner>> runners;
  /// The streams that have listeners and were dropped at the last planning.
  std::vector<std::pair<TenantId, StreamId>> dropped;
  /// The catalog's version when all the runners were last stirred.
  std::atomic<uint64_t> followed_catalog = no_runners;
};

}  // namespace weir::workflows
