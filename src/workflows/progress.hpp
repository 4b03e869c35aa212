#pragma once

#include <vector>

#include "state/draft.hpp"

namespace weir::workflows {

/// Orders a partition's events as they were committed. A record is at its own offset, unless it is
/// part of a Kafka transaction: those are at the transaction's marker, each `within` it.
struct Point {
  Offset at;
  Offset within;

  void fields(this auto& self, auto& visit) { visit(self.at, self.within); }
  friend auto operator<=>(const Point&, const Point&) = default;
};

/// How far a listener has got in one partition.
struct Position {
  /// It has dealt with every event before this.
  Point next;
  /// The first offset of the transactions that end at `next` or later and begin before it.
  Offset open_from = Offset::max();
  /// From here on, the events that transactions emitted did not fire it. Only counts while it is
  /// not live.
  Offset emitted_from;
  /// The column by which it has been noting repeats. Before `silent_until` it does nothing else.
  std::string deduped_by;
  Point silent_until;

  [[nodiscard]] Offset first_needed() const { return std::min(open_from, next.at); }
  void fields(this auto& self, auto& visit) {
    visit(self.next, self.open_from, self.emitted_from, self.deduped_by, self.silent_until);
  }
};

/// What a listener keeps in its own space, as a draft sees it. Failures are raised.
class Progress {
 public:
  Progress(state::Draft& draft, state::SpaceId listener, state::LaneId home)
      : draft_(draft), place_{listener, home} {}

  /// A partition that has none stored is at its beginning.
  [[nodiscard]] std::vector<Position> positions(int32_t partition_count) const;
  void set_position(PartitionId partition, const Position& position);

  /// When a timer fires next, in microseconds since 1970.
  [[nodiscard]] int64_t due() const;
  void set_due(int64_t time);

  /// The error at which ON ERROR PAUSE has stopped it. It may not be marked as paused yet.
  [[nodiscard]] std::optional<std::string> halt() const;
  void set_halt(const std::string& error);
  void clear_halt();

  /// The backlog has the follow-ups that wait for the trigger to be resumed, oldest first.
  [[nodiscard]] int64_t backlog_length() const;
  void push_back(ByteView followup);
  /// The backlog must not be empty.
  Bytes pop_front();

 private:
  state::Draft& draft_;
  const state::Place place_;
};

}  // namespace weir::workflows
