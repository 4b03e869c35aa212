#include "reactions/processor.hpp"

#include <algorithm>

#include "reactions/processor_state.hpp"
#include "reactions/repeats.hpp"

namespace weir::reactions {
namespace {

using tables::Operation;
using tables::Trigger;

/// The operations for which the trigger fires in a statement that sets these columns.
tables::Operations operations_heard(const Trigger& trigger, const row_plans::Relation& relation,
                                    std::span<const size_t> updated) {
  const bool has_column =
      trigger.updated_columns.empty() || std::ranges::any_of(updated, [&](size_t place) {
        return std::ranges::contains(trigger.updated_columns, relation.columns[place].name);
      });
  return has_column ? trigger.operations
                    : trigger.operations & ~std::to_underlying(Operation::update);
}

/// A stream keeps its events for a trigger that is not live. A table's changes are kept nowhere, so
/// their follow-ups are made in any case.
bool hears_at_once(const Trigger& trigger) {
  return trigger.state == Trigger::State::live ||
         (trigger.timing == Trigger::Timing::after_commit && !trigger.source->is_stream);
}

}  // namespace

Processor::Processor(const row_plans::Machine::Services& services, const Caller& caller)
    : machine_(services, caller, *this), routines_(machine_), state_(std::make_unique<State>()) {}

Processor::~Processor() = default;

uint64_t Processor::refresh() {
  const uint64_t generation = machine_.generation();
  if (std::exchange(state_->generation, generation) != generation) {
    state_->firings.clear();
    routines_.clear();
    std::erase_if(state_->firing_counts, [](const auto& entry) { return entry.second == 0; });
  }
  return generation;
}

Firing& Processor::firing(const tables::TriggerHandle& trigger) {
  const auto known = state_->firings.find(trigger->id.value);
  if (known != state_->firings.end()) return *known->second;
  std::unique_ptr<Firing> made = make_firing(*this, trigger);
  return *state_->firings.emplace(trigger->id.value, std::move(made)).first->second;
}

void Processor::follow_up(const tables::Followup& followup) {
  const auto& triggers = transaction().definitions()->triggers;
  const auto found = triggers.find(followup.trigger);
  // The transaction that queued it has also dropped the trigger.
  if (found == triggers.end()) return;
  state_->blame(transaction(), followup.trigger);
  firing(found->second).follow_up(followup);
}

std::unique_ptr<row_plans::Reactions> Processor::reactions_of(
    const row_plans::Relation& stream, std::span<const tables::ObjectId> listeners) {
  const tables::Definitions& definitions = *transaction().definitions();
  Listeners chosen;
  for (const tables::TriggerHandle& trigger : definitions.triggers_on(stream.id)) {
    if (!std::ranges::contains(listeners, trigger->id)) continue;
    chosen.triggers.push_back({trigger, std::to_underlying(Operation::insert)});
  }
  for (const tables::TableHandle& window : definitions.windows_on(stream.stream->id)) {
    if (std::ranges::contains(listeners, window->id)) chosen.windows.push_back(window);
  }
  return make_reactions(*this, stream, std::move(chosen));
}

tables::ObjectId Processor::culprit() const { return state_->culprit; }

void Processor::take_firings(const std::function<void(tables::ObjectId, uint64_t)>& take) {
  if (!std::exchange(state_->has_fired, false)) return;
  for (auto& [trigger, count] : state_->firing_counts) {
    if (count > 0) take(trigger, std::exchange(count, 0));
  }
}

row_plans::Callee& Processor::callee(const tables::RoutineHandle& routine) {
  return routines_.callee(routine);
}

std::unique_ptr<row_plans::Reactions> Processor::reactions(const row_plans::Relation& relation,
                                                           tables::Operations operations,
                                                           std::span<const size_t> updated) {
  const tables::Definitions& definitions = *transaction().definitions();
  Listeners listeners;
  for (tables::TriggerHandle trigger : definitions.triggers_on(relation.id)) {
    const tables::Operations heard = operations_heard(*trigger, relation, updated) & operations;
    if (heard == 0 || !hears_at_once(*trigger)) continue;
    listeners.triggers.push_back({std::move(trigger), heard});
  }
  if (relation.stream) listeners.windows = definitions.windows_on(relation.stream->id);
  if (listeners.triggers.empty() && listeners.windows.empty()) return nullptr;
  if (!relation.stream || relation.stream->config.dedupe_column.empty())
    return make_reactions(*this, relation, std::move(listeners));
  std::vector<Repeats> repeats;
  for (const auto& [trigger, heard] : listeners.triggers) {
    if (trigger->timing != Trigger::Timing::before)
      repeats.emplace_back(relation, trigger->id, trigger->rewinds);
  }
  for (const tables::TableHandle& window : listeners.windows)
    repeats.emplace_back(relation, window->id, 0);
  return without_repeats(transaction(), make_reactions(*this, relation, std::move(listeners)),
                         std::move(repeats));
}

}  // namespace weir::reactions
