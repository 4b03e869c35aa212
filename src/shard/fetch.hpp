#pragma once

#include <memory>
#include <vector>

#include "base/memory.hpp"
#include "shard/aborts.hpp"
#include "shard/shard.hpp"
#include "shard/sources.hpp"
#include "shard/vicinity.hpp"

namespace weir::shard {

/// One read call, in the three steps between which it may change threads. Not thread-safe.
class Fetch {
 public:
  struct Read {
    Result<Located> located;
    size_t max_bytes = 0;
    PartitionKey key;
  };
  using Done = Callback<std::vector<Result<Fetched>>>;

  Fetch(const Sources& sources, std::vector<Read> reads, size_t max_bytes, Isolation isolation);

  /// Whether planning may have to read an index page or a marker.
  [[nodiscard]] bool plans_slowly() const;
  /// Chooses the batches, and pins those that are best served straight from the tail cache.
  /// Gives up and returns false at anything that would have to come from tier 2.
  [[nodiscard]] bool plan_locally();
  /// Plans afresh, wherever the batches are, and for no more than `max_bytes`.
  void plan_with_tier2(size_t max_bytes);
  /// Lets go of the tail cache's blocks, which may be the very memory that it has to wait for.
  void do_without_cache();

  /// The memory that `finish` needs for the other batches.
  [[nodiscard]] size_t copy_bytes() const { return copy_bytes_; }
  /// Whether `finish` has to read a file.
  [[nodiscard]] bool is_cold() const { return !cold_.empty(); }
  [[nodiscard]] std::vector<Result<Fetched>> finish(Reservation reservation);
  /// What a sequential reader will want in its next call.
  [[nodiscard]] const std::vector<journal::Location>& upcoming() const { return upcoming_; }

 private:
  struct Wanted {
    Extent extent;
    /// Indexes `results_` and that result's batches.
    uint32_t read;
    uint32_t batch;
    /// Null if it is not in the tail cache.
    const journal::Block* block = nullptr;
  };
  /// What one read of a file covers.
  struct Run {
    journal::Location location;
    std::span<Wanted* const> batches;
    Access access;
    /// Served from where it lies in the history cache, with no copy.
    bool is_lent = false;
  };
  struct Holdings;

  /// These keep to the vicinity if there is one, and return false if they cannot.
  [[nodiscard]] bool plan(Vicinity* vicinity);
  [[nodiscard]] bool choose(uint32_t read, size_t share_bytes, size_t remaining_bytes,
                            Vicinity* vicinity);
  void find_aborts(uint32_t read, Offset end);
  void find_blocks();
  void plan_cold_runs();
  void plan_runs_in_file(std::span<Wanted* const> batches);
  /// Copies the run to `next` and advances that, unless it is lent.
  void load(const Run& run, char*& next, Holdings& holdings);
  void deliver(const Wanted& wanted, ByteView bytes);
  /// Says where to go on, and hides or names the batches that are not committed.
  void conclude(uint32_t read);
  /// Serves the batches before an unreadable one; the read that starts at it gets the error.
  void cut_short(uint32_t read, size_t batch, const Error& error);

  const Sources& sources_;
  const std::vector<Read> reads_;
  size_t max_bytes_;
  const Isolation isolation_;

  std::vector<Result<Fetched>> results_;
  /// For each read, unless they take uncommitted records.
  std::vector<Aborts> aborts_;
  std::vector<Wanted> wanted_;
  /// In file order.
  std::vector<Wanted*> cold_;
  std::vector<Run> runs_;
  std::vector<journal::Location> scattered_spans_;
  std::vector<journal::Location> upcoming_;
  std::vector<std::shared_ptr<const journal::Block>> blocks_;
  bool pins_blocks_ = false;
  bool may_pin_ = true;
  size_t copy_bytes_ = 0;
};

}  // namespace weir::shard
