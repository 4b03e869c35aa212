#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/memory.hpp"
#include "shard/fetch.hpp"

namespace weir::shard {

/// Turns what shards have located into verified batches, from the tail cache, the journal or
/// tier 2. Anything slow runs on the reader's own threads, so that no commit waits for it, and
/// whatever needs tier 2 on others again, so that no read of the tail does. Thread-safe.
class Reader {
 public:
  Reader(const journal::Surroundings& journal, tier2::ObjectStore& store, MemoryBudget& memory);
  ~Reader();

  /// Keeps objects from being deleted. Take it before locating, and hold it until the answer.
  [[nodiscard]] Pin begin_read();
  /// Calls `done` once the reads that began since the last call have ended.
  void after_reads(Job done);
  [[nodiscard]] const Sources& sources() const { return sources_; }

  using Read = Fetch::Read;
  /// `max_bytes` is shared among the reads, earlier ones first, and the first batch found ignores
  /// all limits.
  void read(std::vector<Read> reads, size_t max_bytes, Isolation isolation, Fetch::Done done);

  /// `partitions[n]` is partition n's.
  void slice(std::vector<Result<Located>> partitions, size_t slice_bytes,
             Callback<Result<std::vector<Slice>>> done);

  /// The first record with a timestamp of `least` or more; without `least`, the first that has the
  /// greatest timestamp.
  void find_timestamp(Located located, std::optional<Timestamp> least,
                      Callback<Result<std::optional<TimedOffset>>> done);

  /// Callbacks that are still due are never called.
  void stop();

 private:
  /// Shared by the reads that began between two calls of `after_reads`.
  struct Generation {
    Job ended;

    ~Generation() {
      if (ended) ended();
    }
  };

  /// The thread that a step runs on.
  enum class Place { shard, local_thread, tier2_thread };

  void plan(std::unique_ptr<Fetch> fetch, Place place, Fetch::Done done);
  void run(std::unique_ptr<Fetch> fetch, Place place, Fetch::Done done);
  void finish(Fetch& fetch, Reservation reservation, Fetch::Done done);

  Objects objects_;
  HistoryCache history_;
  PageCache pages_;
  Sources sources_;
  MemoryBudget& memory_;
  /// Shared with reservations that may be granted after the reader has gone.
  std::shared_ptr<Executor> threads_;
  std::shared_ptr<Executor> tier2_threads_;
  std::unique_ptr<Executor> read_ahead_thread_;
  std::atomic<int> queued_read_aheads_ = 0;
  std::mutex generation_mutex_;
  std::shared_ptr<Generation> generation_ = std::make_shared<Generation>();
};

}  // namespace weir::shard
