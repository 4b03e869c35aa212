#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "catalog/stream.hpp"
#include "rewriter/erasure.hpp"
#include "rewriter/reclaimer.hpp"
#include "rewriter/regrouping.hpp"
#include "rewriter/retention.hpp"

namespace weir::rewriter {

/// The background thread that applies streams' retention and compaction, erases records, frees
/// the space of all that has gone, and regroups and compresses what is left. Thread-safe.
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
    std::function<uint64_t()> appended_bytes;
    Duration interval;
    Duration max_reclaim_delay;
    /// See `Regrouping`.
    Duration regroup_delay;
  };

  /// Every segment must stay on its shard while the rewriter runs.
  Rewriter(Site site, Host host);
  ~Rewriter();

  /// Applies the streams' configs now, however little there is to do, and rewrites each object of
  /// which over an eighth is dead. Dropping the pin gives up.
  ///
  /// A full one also removes the streams' hidden records, and leaves no dead batch in any file.
  [[nodiscard]] Pin vacuum(std::vector<catalog::StreamHandle> streams, bool is_full,
                           Callback<Status> done);

  /// Dropping the pin gives up.
  [[nodiscard]] Pin erase(catalog::StreamHandle stream, Erasures erasures, Callback<Status> done);

  /// Calls `held` on the rewriter's thread, between jobs, where it may block. While the pin lives
  /// no object is deleted, and vacuums wait.
  void hold_objects(Callback<Pin> held);

  /// Gives up the work under way, for which the shards must still be running. Blocks.
  void stop();

 private:
  using Streams = std::vector<catalog::StreamHandle>;

  /// Shared with the pins that hold objects, which may outlive the rewriter.
  struct Holds {
    std::mutex mutex;
    size_t count = 0;
    std::vector<Job> waiting;
  };

  void schedule(Duration delay);
  void take_turn(const Streams& streams, const Consumption& consumption);
  void start_vacuum(Streams streams, bool is_full, std::weak_ptr<const void> interest,
                    Callback<Status> done);
  [[nodiscard]] Status run_vacuum(const Streams& streams, const Consumption& consumption,
                                  bool is_full);
  [[nodiscard]] bool are_objects_held() const;
  /// Runs `work` on the rewriter's thread, with what retention needs to know of consumers.
  void with_consumption(const Streams& streams, Callback<Consumption> work);
  void run_with_consumption(bool is_needed, Callback<Consumption> work);
  /// A stream that fails holds up no other.
  [[nodiscard]] Status apply_configs(Streams streams, const Consumption& consumption,
                                     bool is_forced);
  [[nodiscard]] Status retain(const catalog::StreamHandle& stream, const Surveyed& partition,
                              const Consumption& consumption,
                              std::vector<shard::EncodedEntry>& trims);
  [[nodiscard]] Status compact(const catalog::StreamHandle& stream, bool is_forced);
  void gather_waste();
  /// False if regrouping has more to do.
  [[nodiscard]] Result<bool> reclaim_if_due();
  [[nodiscard]] Result<bool> reclaim(const Reclaimer::Goal& goal);

  Site site_;
  const Host host_;
  Packs packs_{site_};
  Reclaimer reclaimer_{site_, packs_};
  /// Since space was last freed. What earlier runs left is not known, so it starts above zero.
  shard::Waste waste_{.discarded_bytes = 1};
  Instant last_reclaimed_;
  bool has_swept_ = false;
  Regrouping regrouping_;
  const std::shared_ptr<Holds> holds_ = std::make_shared<Holds>();
  /// Streams that compaction leaves alone until then, since each attempt would write in vain.
  std::set<StreamId> damaged_;
  Instant retry_damaged_;
  std::atomic<uint64_t> ended_jobs_ = 0;
  /// Of the vacuum or erasure that is running.
  std::optional<std::weak_ptr<const void>> interest_;
  std::atomic<bool> is_stopping_ = false;
  std::unique_ptr<Executor> thread_;
};

}  // namespace weir::rewriter
