#pragma once

#include <absl/container/flat_hash_map.h>

#include "commits/delivery.hpp"
#include "commits/recovery.hpp"
#include "commits/sleepers.hpp"

namespace weir::commits {

/// Takes rounds through their stages: one is *open* to commits, one is being *written*, and those
/// that are *stored* wait for their events' delivery and are then published, in order.
///
/// Whichever thread ends a stage begins the next, unless that is much work, so a small round passes
/// through no thread but its shard's. Thread-safe. It is held by a `shared_ptr`, which storage's
/// callbacks share; after `halt` they touch nothing else.
class Pipeline : public std::enable_shared_from_this<Pipeline> {
 public:
  /// Told of each round as it is published. It must only post.
  using Observer = std::function<void(const Round&)>;

  Pipeline(const Storage& storage, state::Store& store, Executor& thread);

  void start(Recovered recovered, Observer observer);
  void refuse_more();
  /// Fails the waits that remain. The thread must be stopped next.
  void halt();

  /// These are `Log`'s.
  [[nodiscard]] Result<Version> commit(std::span<state::Draft* const> drafts,
                                       std::vector<Events> events, const Log::Condition& condition);
  [[nodiscard]] Version latest() const { return latest_; }
  [[nodiscard]] Status await(Version version, const Log::IsCancelled& is_cancelled);
  [[nodiscard]] Status await_room(const Log::IsCancelled& is_cancelled);
  void view(Callback<Result<View>> done);

  /// The published state, and the log behind it.
  struct Published {
    state::Snapshot snapshot;
    Summary summary;
  };
  /// Nothing while events from before the start are still undelivered.
  [[nodiscard]] std::optional<Published> published();

 private:
  using Lock = std::unique_lock<std::mutex>;
  using Step = void (Pipeline::*)();

  [[nodiscard]] Result<Round*> queue(const Changes& changes, std::vector<Events> events,
                                     const Log::Condition& condition);
  /// Begins all that can begin, and unlocks.
  void advance(Lock lock);
  void publish(size_t round_count);
  void take_view(Callback<Result<View>> done);
  void run(Step step, size_t bytes);

  void seal_and_write();
  void write();
  void on_written(const Outcomes& outcomes);
  void deliver();
  void redeliver();
  void on_delivered(const Outcomes& outcomes);

  /// Fails the waits, and takes the step again later if nothing may have been stored.
  void stall(Lock lock, std::optional<Error>& trouble, Error cause, Step retry);
  void break_down(Lock lock, Error cause);
  void refuse_until_room(Error shortage);
  void look_for_room_later();
  /// Why commits are refused, if they are.
  [[nodiscard]] const std::optional<Error>& refusal() const;
  [[nodiscard]] std::unexpected<Error> refused() const;

  const Storage storage_;
  state::Store& store_;
  Executor& thread_;
  const std::shared_ptr<Sleepers> sleepers_;
  const size_t max_queued_bytes_;

  /// They change only under the mutex.
  std::atomic<Version> latest_;
  std::atomic<Version> published_;
  std::atomic<size_t> queued_bytes_ = 0;
  std::atomic<bool> is_stuck_ = false;

  std::mutex mutex_;
  Observer observer_;
  Summary summary_;
  Version next_version_;
  Version last_stored_;
  /// The waits up to this have been ended.
  Version woken_;
  uint64_t next_batch_number_ = 0;
  absl::flat_hash_map<StreamId, Version> last_emissions_;

  std::unique_ptr<Round> open_;
  /// Whoever writes it needs no lock for what the write is made of. So it is with the delivery.
  std::unique_ptr<Round> writing_;
  std::deque<std::unique_ptr<Round>> stored_;
  std::vector<std::unique_ptr<Round>> spares_;
  /// Of the first of `stored_`.
  std::optional<Delivery> delivery_;
  bool is_delivering_ = false;
  std::vector<Callback<Result<View>>> waiting_views_;

  /// For good.
  std::optional<Error> failure_;
  std::optional<Error> closing_;
  /// Until a retry succeeds.
  std::optional<Error> write_trouble_;
  std::optional<Error> delivery_trouble_;
  /// The disk is full. The rounds that are under way may use its reserve.
  std::optional<Error> shortage_;
  bool is_using_reserve_ = false;
};

}  // namespace weir::commits
