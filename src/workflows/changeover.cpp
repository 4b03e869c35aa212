#include "workflows/changeover.hpp"

#include <algorithm>

#include "sql_streams/slice_reader.hpp"
#include "workflows/event_decoder.hpp"
#include "workflows/steps.hpp"

namespace weir::workflows {
namespace {

using TriggerState = tables::Trigger::State;

/// The change of one listener.
class Changeover {
 public:
  Changeover(tables::Transaction& transaction, std::vector<commits::Events>& events,
             const Listener& listener, state::LaneId home)
      : transaction_(transaction),
        events_(events),
        streams_(transaction.database().streams()),
        listener_(listener),
        before_(find_listener(*transaction.first_definitions(), listener.id)),
        progress_(transaction.draft(), listener.id, home) {}

  void apply() {
    if (before_ && before_->trigger == listener_.trigger) return;
    const bool rewinds = listener_.trigger &&
                         listener_.trigger->rewinds != (before_ ? before_->trigger->rewinds : 0);
    if (rewinds || (listener_.state() != TriggerState::paused &&
                    (!before_ || before_->state() != listener_.state()))) {
      progress_.clear_halt();
    }
    if (listener_.is_timer() && (!before_ || !before_->is_timer() ||
                                 before_->trigger->interval != listener_.trigger->interval)) {
      progress_.set_due(transaction_.start_time + listener_.trigger->interval.count());
    }
    if (!listener_.stream) return;
    stream_ = streams_.find(transaction_.caller(), *listener_.stream);
    if (!before_) check_watchable(*stream_);
    const bool stops_being_live = listener_.state() != TriggerState::live &&
                                  (!before_ || before_->state() == TriggerState::live);
    if (rewinds) return rewind();
    if (!before_) start_at_end();
    if (stops_being_live) mark_emitted();
  }

 private:
  template <typename Change>
  void change_positions(const Change& change) {
    std::vector<streams::PartitionRef> partitions;
    sql_streams::add_partitions_of(*stream_, partitions);
    std::vector<Position> positions = progress_.positions(stream_->partition_count());
    auto holdings = sql_streams::ask_holdings(streams_, transaction_.caller(), partitions);
    for (size_t index = 0; index < holdings.size(); ++index) {
      const streams::Holding held = sql::or_raise(holdings[index].transform_error(sql::to_failure));
      if (held.end == Offset(0)) continue;
      change(positions[index], held);
      progress_.set_position(partitions[index].partition, positions[index]);
    }
  }

  void rewind() {
    change_positions([](Position& position, const streams::Holding& held) {
      position = {.next = {held.first, {}}, .deduped_by = std::move(position.deduped_by)};
    });
    for (int64_t left = progress_.backlog_length(); left > 0; --left) progress_.pop_front();
  }

  void start_at_end() {
    await_deliveries(transaction_);
    change_positions([](Position& position, const streams::Holding& held) {
      position = {{held.end, {}}, held.stable < held.end ? held.stable : Offset::max()};
    });
  }

  void mark_emitted() {
    std::ranges::move(transaction_.emissions().take(), std::back_inserter(events_));
    const auto is_own = [&](const commits::Events& one) { return one.stream->id == stream_->id; };
    // Some of those events may have fired it and some not, and no offset would part them.
    if (std::ranges::any_of(events_, is_own)) {
      sql::raise(sql::Failure{
          sql::Condition::feature_not_supported,
          "a transaction cannot both pause trigger \"" + listener_.name + "\" and write its stream",
          "Pause it in a transaction of its own."});
    }
    await_deliveries(transaction_);
    change_positions(
        [](Position& position, const streams::Holding& held) { position.emitted_from = held.end; });
  }

  tables::Transaction& transaction_;
  std::vector<commits::Events>& events_;
  streams::Streams& streams_;
  const Listener& listener_;
  const std::optional<Listener> before_;
  Progress progress_;
  streams::StreamHandle stream_;
};

bool has_converted_columns(const tables::Definitions& old, const tables::Definitions& all,
                           const tables::Trigger& trigger) {
  if (!trigger.source || trigger.source->is_stream) return false;
  const tables::ObjectId id(trigger.source->value);
  if (!old.tables.contains(id)) return false;
  const std::vector<tables::Column>& former = old.tables.at(id)->columns;
  return std::ranges::any_of(all.tables.at(id)->columns, [&](const tables::Column& column) {
    const auto found = std::ranges::find(former, column.origin(), &tables::Column::origin);
    return found != former.end() && found->lineage.conversions != column.lineage.conversions;
  });
}

/// A table's trigger could never take the changes that wait for it if it no longer follows commits,
/// or if their values have come to mean something else.
void check_backlog_is_kept(tables::Transaction& transaction, const tables::TriggerHandle& trigger) {
  const tables::Definitions& old = *transaction.first_definitions();
  const bool is_converted = has_converted_columns(old, *transaction.definitions(), *trigger);
  if (as_listener(trigger) && !is_converted) return;
  const std::optional<Listener> before = find_listener(old, trigger->id);
  if (!before) return;
  const auto home = home_of(*before, old, transaction.database().streams(), transaction.caller());
  if (!home || Progress(transaction.draft(), trigger->id, *home).backlog_length() == 0) return;
  sql::raise(
      sql::Failure{sql::Condition::object_not_in_prerequisite_state,
                   "trigger \"" + trigger->name + "\" has changes waiting, which " +
                       (is_converted ? "USING cannot convert" : "only AFTER COMMIT can take"),
                   "Resume it until its lag is 0, or drop it."});
}

}  // namespace

void change_over(tables::Transaction& transaction, std::vector<commits::Events>& events) {
  const tables::DefinitionsHandle definitions = transaction.definitions();
  for (const Listener& listener : listeners_of(*definitions)) {
    const std::optional<state::LaneId> home =
        home_of(listener, *definitions, transaction.database().streams(), transaction.caller());
    if (home) Changeover(transaction, events, listener, *home).apply();
  }
  for (const auto& [id, trigger] : definitions->triggers)
    check_backlog_is_kept(transaction, trigger);
  // These have no inputs to catch up with.
  std::vector<tables::ObjectId> resumed;
  for (const auto& [id, trigger] : definitions->triggers) {
    if (trigger->state != TriggerState::behind) continue;
    const std::optional<Listener> listener = as_listener(trigger);
    if (!listener || listener->is_timer()) resumed.push_back(id);
  }
  if (!resumed.empty()) set_state(transaction, resumed, TriggerState::live);
}

void set_state(tables::Transaction& transaction, std::span<const tables::ObjectId> triggers,
               tables::Trigger::State state) {
  auto definitions = std::make_shared<tables::Definitions>(*transaction.definitions());
  for (const tables::ObjectId id : triggers) {
    auto trigger = std::make_shared<tables::Trigger>(*definitions->triggers.at(id));
    trigger->state = state;
    definitions->triggers[id] = std::move(trigger);
  }
  transaction.redefine(std::move(definitions));
}

void await_deliveries(tables::Transaction& transaction) {
  commits::Log& log = transaction.database().log();
  const Status awaited =
      log.await(log.latest(), [&] { return !sql::catching([&] { transaction.check_time(); }); });
  transaction.check_time();
  sql::or_raise(awaited.transform_error(sql::to_failure));
}

}  // namespace weir::workflows
