#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "base/runtime.hpp"
#include "queues/messages.hpp"

namespace weir::queues {

/// Who holds a lock: a share session. Zero is nobody.
using Holder = Quantity<struct HolderTag, uint64_t>;

/// What a group's config says about delivery.
struct Rules {
  Milliseconds lock_duration{30'000};
  int32_t delivery_limit = 5;
  /// No new record is delivered while this many have been and are not done.
  int64_t max_unfinished = 2000;
  bool allows_renewal = true;
  bool keeps_dead_letters = false;

  /// A member that dies on one record takes its whole delivery with it. So records that have failed
  /// this often are delivered apart from others, fewer at each attempt, and alone at the last.
  [[nodiscard]] bool suspects(int32_t failures) const {
    return failures > 0 && 2 * failures >= delivery_limit;
  }
};

/// The numbers are stored.
enum class State : uint8_t {
  available = 0,
  /// Accepted, given up, or not a record at all.
  done = 1,
  /// These two wait for their copies to reach the dead-letter stream.
  rejected = 2,
  exhausted = 3,
  acquired = 4,
};

/// Consecutive offsets in one state.
struct Stretch {
  int64_t length = 0;
  State state = State::available;
  int16_t delivery_count = 0;

  void fields(this auto& self, auto& visit) { visit(self.length, self.state, self.delivery_count); }
  friend bool operator==(const Stretch&, const Stretch&) = default;
};

/// What outlives a restart. Locks do not, and a delivery that was under way is not counted.
struct StoredDeliveries {
  Offset start;
  std::vector<Stretch> stretches;

  void fields(this auto& self, auto& visit) { visit(self.start, self.stretches); }
  friend bool operator==(const StoredDeliveries&, const StoredDeliveries&) = default;
};

/// What a read of the partition found.
struct Found {
  /// Every offset in here that no batch holds is a gap.
  OffsetRange covered;
  /// In order. The first may begin before `covered`.
  std::vector<OffsetRange> batches;
};

struct Claim {
  Holder holder;
  int64_t max_records = 0;
  /// Otherwise the claim takes the rest of the batch in which it reaches a limit.
  bool is_strict = false;
  /// The delivery already holds records of another partition.
  bool has_company = false;
};

struct DeadLetters {
  OffsetRange offsets;
  State cause = State::rejected;
  int16_t delivery_count = 0;
};

/// The state of every record of one partition for one share group, kept by ranges. It does no I/O
/// and reads no clock.
class Deliveries {
 public:
  /// How far a claim may pass its limits to reach the end of a batch.
  static constexpr int64_t max_overshoot = 10'000;

  explicit Deliveries(const StoredDeliveries& stored);

  /// Every offset below this is done.
  [[nodiscard]] Offset start() const { return runs_.begin()->first; }
  /// How many of these offsets are not done.
  [[nodiscard]] int64_t count_pending(OffsetRange offsets) const;
  /// What to read for a claim of `max_records`. Nothing while the limit holds back all there is.
  [[nodiscard]] std::optional<OffsetRange> wanted(int64_t max_records, const Rules& rules) const;

  /// Locks available records of `found`, earliest first, and passes over the gaps on the way.
  [[nodiscard]] std::vector<Acquired> acquire(const Found& found, const Claim& claim,
                                              const Rules& rules, Instant now);
  /// Applies all of them, or none if it refuses.
  [[nodiscard]] Refusal acknowledge(Holder holder, std::span<const Acknowledgement> verdicts,
                                    const Rules& rules, Instant now);
  void release_all(Holder holder, const Rules& rules);
  void expire(Instant now, const Rules& rules);
  /// When the first lock ends. The end of time if there is none.
  [[nodiscard]] Instant next_expiry() const;
  /// The partition has no record at these offsets. Those that are locked are left to their holder.
  void skip(OffsetRange offsets);

  /// Those that lie in `offsets`.
  [[nodiscard]] std::vector<DeadLetters> dead_letters(OffsetRange offsets) const;
  [[nodiscard]] bool has_dead_letters() const { return dead_letter_count_ > 0; }
  /// The dead letters among these offsets need no more keeping.
  void archive(OffsetRange offsets);

  [[nodiscard]] StoredDeliveries stored() const;
  /// Whether `stored` has changed since the last call.
  [[nodiscard]] bool take_change() { return std::exchange(has_changed_, false); }
  [[nodiscard]] size_t memory_bytes() const;

 private:
  struct Run {
    State state = State::available;
    int16_t delivery_count = 0;
    Holder holder;
    Instant expiry;

    [[nodiscard]] bool is_new() const { return state == State::available && delivery_count == 0; }
    [[nodiscard]] bool is_dead_letter() const {
      return state == State::rejected || state == State::exhausted;
    }
    [[nodiscard]] Run without_lock() const;
    [[nodiscard]] Run released(const Rules& rules) const;
    friend bool operator==(const Run&, const Run&) = default;
  };
  struct Taking;

  /// The first offset after all that have been delivered or skipped.
  [[nodiscard]] Offset frontier() const { return runs_.rbegin()->first; }
  template <typename Visit>
  void visit_runs(OffsetRange offsets, Visit visit) const;
  template <typename Next>
  void change(OffsetRange offsets, Next next);
  void tally(const Run& run, int64_t records);
  [[nodiscard]] bool take(OffsetRange offsets, Taking& taking);
  [[nodiscard]] Refusal check(Holder holder, const Acknowledgement& acknowledgement,
                              const Rules& rules) const;

  /// By first offset. Neighbours differ, the first is not done, and the last is new and endless.
  std::map<Offset, Run> runs_;
  int64_t unfinished_count_ = 0;
  int64_t dead_letter_count_ = 0;
  bool has_changed_ = false;
};

}  // namespace weir::queues
