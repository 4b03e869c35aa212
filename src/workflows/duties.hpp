#pragma once

#include "workflows/feed.hpp"

namespace weir::workflows {

/// Which listeners a runner serves. Those that are behind have one of their own, so that catching
/// up holds up no others.
struct Assignment {
  TenantId tenant;
  state::LaneId lane;
  bool is_behind = false;

  /// Nothing for a paused trigger. One whose stream is dropped goes to the first lane, where a
  /// runner looks out for its return.
  [[nodiscard]] static std::optional<Assignment> of(const Listener& listener, TenantId tenant,
                                                    std::optional<state::LaneId> home);
  friend auto operator<=>(const Assignment&, const Assignment&) = default;
};

/// What a read may have to wait for.
struct Concern {
  std::string name;
  std::shared_ptr<const Survey> survey;
  tables::RelationId source;
  /// Null unless `passed` tells whether it has anything to do.
  streams::StreamHandle stream;
  /// The sum of the offsets below which the stream's partitions are dealt with.
  int64_t passed = 0;
};

struct Concerns {
  std::vector<Concern> list;
  /// What a trigger writes is known for this version of the catalog alone.
  uint64_t catalog_version = 0;
};

/// All that one runner does, under one set of definitions. Its calls block, and raise their
/// failures, after which it must be destroyed. Not thread-safe.
class Duties {
 public:
  /// It first pauses the triggers that have halted. `on_round` is called between slices.
  Duties(Workshop& workshop, Slicer& slicer, const Assignment& assignment,
         std::function<void()> on_round);
  ~Duties();

  [[nodiscard]] bool is_outdated();
  [[nodiscard]] bool has_listeners() const { return !listeners_.empty(); }
  [[nodiscard]] bool depends_on_catalog() const { return has_listeners() || !dropped_.empty(); }
  /// No slice may be open.
  [[nodiscard]] Concerns concerns();
  [[nodiscard]] Intake& intake() { return intake_; }

  /// Runs the workflows of all that was acknowledged before the call.
  void catch_up();
  /// For triggers that are behind and have caught up. It throws `Outdated` if it succeeds.
  void try_going_live();

  void fire_timers();
  /// Nothing if there is no timer.
  [[nodiscard]] std::optional<std::chrono::microseconds> time_to_next_tick() const;

 private:
  struct Duty {
    Listener listener;
    std::shared_ptr<const Survey> survey;
    /// Of a timer, in microseconds since 1970.
    int64_t due = 0;
    /// Its stream's place among the feeds.
    std::optional<size_t> feed;
  };

  void gather(Worker& worker);
  void change_state(std::span<const tables::ObjectId> triggers, tables::Trigger::State state);
  void drain_backlog(const Duty& duty);
  void read_to_cut();
  void end_round();
  void survey_again();
  [[nodiscard]] uint64_t emitted_to_feeds(Worker& worker) const;
  void count_echoes(Worker& worker);
  void stop_if_endless();

  Workshop& workshop_;
  Slicer& slicer_;
  const Assignment assignment_;
  const Caller caller_;
  streams::Streams& streams_;
  const std::function<void()> on_round_;
  uint64_t catalog_version_;
  uint64_t surveyed_catalog_ = catalog_version_;
  std::vector<Duty> listeners_;
  std::vector<StreamId> dropped_;
  std::deque<Feed> feeds_;
  Intake intake_;

  /// For telling that a trigger which is behind feeds itself without end. The first two count the
  /// follow-ups that the present pass has taken, and the inputs that it has made for itself.
  uint64_t backlog_count_ = 0;
  uint64_t made_count_ = 0;
  /// These are since the last pass that had input from outside.
  unsigned echo_passes_ = 0;
  uint64_t first_taken_count_ = 0;
  uint64_t untaken_count_ = 0;
};

}  // namespace weir::workflows
