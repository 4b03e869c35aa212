#include "workflows/observation.hpp"

#include "workflows/service_state.hpp"

namespace weir::workflows {
namespace {

constexpr std::chrono::seconds observation_timeout(10);

}  // namespace

Observation::Observation(Service& service, const streams::Stream& stream)
    : service_(service), state_(std::make_unique<State>(stream.tenant, stream.id)) {
  service.state().workshop.tallies.add_observer(*state_);
}

Observation::~Observation() { service_.state().workshop.tallies.remove_observer(*state_); }

Observation::Report Observation::finish(std::span<const ingest::Written> written,
                                        const std::function<bool()>& is_cancelled) {
  Workshop& workshop = service_.state().workshop;
  const tables::RelationId source{true, state_->stream.value};
  Report report;
  const auto is_source = [&](const Concern& concern) { return concern.source == source; };
  report.is_complete = service_.state()
                           .await(state_->tenant, is_source, observation_timeout, is_cancelled)
                           .has_value();
  workshop.tallies.remove_observer(*state_);

  const auto is_written = [&](PartitionId partition, Offset offset) {
    return std::ranges::any_of(written, [&](const ingest::Written& one) {
      return one.partition == partition && one.first <= offset && offset <= one.last;
    });
  };
  const tables::DefinitionsHandle definitions = workshop.database.definitions(state_->tenant);
  std::map<tables::ObjectId, Activity> activities;
  for (const tables::TriggerHandle& trigger : definitions->triggers_on(source)) {
    if (as_listener(trigger)) activities.try_emplace(trigger->id);
  }
  for (const auto& [place, count] : state_->firings) {
    const auto& [partition, offset, trigger] = place;
    if (is_written(partition, offset)) activities[trigger].fired += count;
  }
  for (const auto& [listener, id, origin, sqlstate, message] : state_->mishaps) {
    if (!is_written(origin.partition, origin.offset)) continue;
    activities[listener].errors.push_back({id, origin.partition, origin.offset, sqlstate, message});
    activities[listener].is_paused |= !id;
  }
  for (auto& [id, activity] : activities) {
    if (const auto found = definitions->triggers.find(id); found != definitions->triggers.end()) {
      activity.trigger = found->second->name;
      activity.is_paused |= found->second->state == tables::Trigger::State::paused;
    } else if (const std::optional<Listener> window = find_listener(*definitions, id)) {
      activity.trigger = window->name;
    } else {
      continue;
    }
    report.triggers.push_back(std::move(activity));
  }
  std::ranges::stable_sort(report.triggers, {}, &Activity::trigger);
  return report;
}

}  // namespace weir::workflows
