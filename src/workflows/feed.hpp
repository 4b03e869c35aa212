#pragma once

#include "reactions/repeats.hpp"
#include "record/compression.hpp"
#include "workflows/intake.hpp"
#include "workflows/lookahead.hpp"
#include "workflows/slicer.hpp"

namespace weir::workflows {

/// Gives one stream's records to some of its triggers and windows, each from its own position.
/// Failures are raised. Not thread-safe.
class Feed {
 public:
  /// The slicer has a slice open. The listeners are all live, or all behind.
  Feed(Workshop& workshop, Slicer& slicer, StreamId stream, std::span<const Listener> listeners);

  [[nodiscard]] const streams::StreamHandle& stream() const { return relation_.stream; }
  /// Those of each listener.
  [[nodiscard]] std::vector<const std::vector<Position>*> positions() const;

  void take(std::span<const Delivery> deliveries);
  void pass(const Intake::Round::Passed& passed);
  /// Writes the positions that have moved.
  void store(state::Draft& draft);

  /// How many records it has taken. The owner resets it.
  uint64_t taken_count = 0;

 private:
  struct Follower {
    Listener listener;
    std::vector<Position> positions;
    std::optional<reactions::Repeats> repeats;
  };
  struct Reached {
    Point next;
    Offset open_from;
    bool is_stored = true;
  };
  struct Source {
    const Delivery* delivery;
    bool is_emitted;
  };
  /// One for each thread.
  struct Scratch {
    Audience audience;
    Audience next_audience;
    std::vector<size_t> places;
  };

  void add_follower(const Listener& listener, state::Draft& draft);
  void plan_lanes(reactions::Processor& processor);
  [[nodiscard]] bool is_wanted(const Delivery& delivery, bool is_emitted) const;
  void take_batch(const Delivery& delivery, bool is_observed);
  void write_off(const Delivery& delivery, const sql::Failure& failure);
  void sweep(std::span<const Delivery> deliveries);

  void flush();
  void run_serially(const DecodedEvents& events, size_t first, size_t end);
  [[nodiscard]] bool run_in_lanes(const DecodedEvents& events, size_t first, size_t end);
  void run_input(Worker& worker, const DecodedEvents& events, size_t first, size_t end,
                 Scratch& scratch);
  void choose(Worker& worker, const DecodedEvents& events, size_t place, Audience& audience);
  void advance(size_t place);
  void reach(PartitionId partition, Point next, Offset open_from);

  Workshop& workshop_;
  Slicer& slicer_;
  const row_plans::Relation relation_;
  const state::LaneId home_;
  const bool is_behind_;
  const std::string time_zone_;
  Worker& worker_;
  std::vector<Follower> followers_;
  /// A FOR EACH STATEMENT trigger makes each batch one input.
  bool takes_batches_ = false;
  bool may_read_streams_ = false;
  state::Lanes lanes_;
  /// The columns that give an event its lane. Empty if events run one at a time.
  std::vector<size_t> key_;
  /// How many events the lanes share in one slice.
  size_t stride_;

  record::Decompressor decompressor_;
  EventDecoder decoder_;
  Lookahead lookahead_;
  /// What is about to be decoded and run.
  std::vector<record::Record> records_;
  std::vector<Source> sources_;
  Scratch scratch_;

  std::vector<Reached> reached_;
  std::vector<PartitionId> unstored_;
};

}  // namespace weir::workflows
