#pragma once

#include "tables/database.hpp"

namespace weir::workflows {

/// A window, or a trigger that has something to keep between transactions.
struct Listener {
  tables::ObjectId id;
  std::string name;
  /// Null for a window.
  tables::TriggerHandle trigger;
  /// The stream that it reads, if any.
  std::optional<StreamId> stream;

  [[nodiscard]] tables::Trigger::State state() const {
    return trigger ? trigger->state : tables::Trigger::State::live;
  }
  [[nodiscard]] bool has_timing(tables::Trigger::Timing timing) const {
    return trigger && trigger->timing == timing;
  }
  [[nodiscard]] bool is_timer() const { return has_timing(tables::Trigger::Timing::every); }
  [[nodiscard]] bool follows_commits() const {
    return has_timing(tables::Trigger::Timing::after_commit);
  }
};

/// Nothing for a trigger that only ever fires within the statement that causes it.
[[nodiscard]] std::optional<Listener> as_listener(const tables::TriggerHandle& trigger);
[[nodiscard]] std::optional<Listener> find_listener(const tables::Definitions& definitions,
                                                    tables::ObjectId id);
/// The windows, and then the triggers in order of their names.
[[nodiscard]] std::vector<Listener> listeners_of(const tables::Definitions& definitions);

/// The lane that has its progress, and whose runner serves it. Nothing if its stream is dropped.
[[nodiscard]] std::optional<state::LaneId> home_of(const Listener& listener,
                                                   const tables::Definitions& definitions,
                                                   const streams::Streams& streams,
                                                   const Caller& caller);

}  // namespace weir::workflows
