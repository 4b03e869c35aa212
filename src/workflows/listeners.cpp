#include "workflows/listeners.hpp"

#include <algorithm>

#include "reactions/repeats.hpp"

namespace weir::workflows {
namespace {

Listener window_listener(const tables::Table& table) {
  return {table.id, table.name, nullptr, table.window->stream};
}

}  // namespace

std::optional<Listener> as_listener(const tables::TriggerHandle& trigger) {
  using enum tables::Trigger::Timing;
  Listener listener{trigger->id, trigger->name, trigger};
  if (trigger->source && trigger->source->is_stream && trigger->timing != before) {
    listener.stream = StreamId(trigger->source->value);
  } else if (trigger->timing != after_commit && trigger->timing != every) {
    return std::nullopt;
  }
  return listener;
}

std::optional<Listener> find_listener(const tables::Definitions& definitions, tables::ObjectId id) {
  if (const auto found = definitions.triggers.find(id); found != definitions.triggers.end())
    return as_listener(found->second);
  const auto found = definitions.tables.find(id);
  if (found == definitions.tables.end() || !found->second->window) return std::nullopt;
  return window_listener(*found->second);
}

std::vector<Listener> listeners_of(const tables::Definitions& definitions) {
  std::vector<Listener> listeners;
  for (const auto& [id, table] : definitions.tables) {
    if (table->window) listeners.push_back(window_listener(*table));
  }
  const auto window_count = std::ssize(listeners);
  for (const auto& [id, trigger] : definitions.triggers) {
    if (std::optional<Listener> listener = as_listener(trigger))
      listeners.push_back(*std::move(listener));
  }
  std::ranges::stable_sort(listeners.begin() + window_count, listeners.end(), {}, &Listener::name);
  return listeners;
}

std::optional<state::LaneId> home_of(const Listener& listener,
                                     const tables::Definitions& definitions,
                                     const streams::Streams& streams, const Caller& caller) {
  if (listener.stream) {
    const streams::StreamHandle stream = streams.find(caller, *listener.stream);
    return stream ? std::optional(reactions::home_of(*stream)) : std::nullopt;
  }
  if (listener.is_timer()) return tables::Database::lane_of(listener.trigger->schema);
  return definitions.tables.at(tables::ObjectId(listener.trigger->source->value))->lane;
}

}  // namespace weir::workflows
