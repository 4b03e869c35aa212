#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <set>

#include "catalog/stream.hpp"
#include "rewriter/reclaimer.hpp"
#include "rewriter/retention.hpp"

namespace weir::rewriter {

/// The background thread that applies streams' retention and compaction, and then frees the space
/// of those and of whatever else has been trimmed or purged. Thread-safe.
///
/// Space is freed once a sixteenth of a journal file's size has been discarded, and otherwise
/// within `max_reclaim_delay`. An object is rewritten when over half of it is dead.
class Rewriter {
 public:
  struct Host {
    /// Those that are dropped may be among them.
    std::function<std::vector<catalog::StreamHandle>()> list_streams;
    /// Whether the stream is still in the catalog just as it is here.
    std::function<bool(const catalog::StreamHandle&)> is_current;
    /// May answer on any thread, or never if the server is stopping.
    std::function<void(Callback<Consumption>)> gather_consumption;
    Duration interval;
    Duration max_reclaim_delay;
  };

  /// Every segment must stay on its shard while the rewriter runs.
  Rewriter(Site site, Host host);
  ~Rewriter();

  /// Applies the streams' configs now, however little there is to do, and rewrites each object of
  /// which over an eighth is dead. Dropping the pin gives up.
  [[nodiscard]] Pin vacuum(std::vector<catalog::StreamHandle> streams, Callback<Status> done);
  /// Gives up the work under way, for which the shards must still be running. Blocks.
  void stop();

 private:
  using Streams = std::vector<catalog::StreamHandle>;

  void schedule();
  /// Runs `work` on the rewriter's thread, with what retention needs to know of consumers.
  void with_consumption(const Streams& streams, Callback<Consumption> work);
  void run_with_consumption(bool is_needed, Callback<Consumption> work);
  /// A stream that fails holds up no other.
  [[nodiscard]] Status apply_configs(const Streams& streams, const Consumption& consumption,
                                     bool is_forced);
  [[nodiscard]] Status retain(const catalog::StreamHandle& stream, const Consumption& consumption);
  [[nodiscard]] Status compact(const catalog::StreamHandle& stream, bool is_forced);
  void gather_waste();
  [[nodiscard]] Status reclaim(bool is_forced);

  Site site_;
  const Host host_;
  Packs packs_{site_};
  Reclaimer reclaimer_{site_, packs_};
  /// Since space was last freed. What earlier runs left is not known, so it starts above zero.
  shard::Waste waste_{.discarded_bytes = 1};
  Instant last_reclaimed_;
  /// Streams that compaction leaves alone until then, since each attempt would write in vain.
  std::set<StreamId> damaged_;
  Instant retry_damaged_;
  std::atomic<uint64_t> ended_jobs_ = 0;
  /// Of the vacuum that is running.
  std::optional<std::weak_ptr<const void>> interest_;
  std::atomic<bool> is_stopping_ = false;
  std::unique_ptr<Executor> thread_;
};

}  // namespace weir::rewriter
