#pragma once

#include <absl/container/flat_hash_map.h>

#include "reactions/processor.hpp"

namespace weir::reactions {

struct Processor::State {
  /// Notes who is at work, unless another trigger has set it off.
  void blame(const tables::Transaction& transaction, tables::ObjectId id) {
    if (transaction.trigger_depth() == 0) culprit = id;
  }

  std::optional<uint64_t> generation;
  /// By the trigger's id.
  absl::flat_hash_map<uint64_t, std::unique_ptr<Firing>> firings;
  tables::ObjectId culprit;
  /// Each firing keeps the address of its own.
  std::map<tables::ObjectId, uint64_t> firing_counts;
  bool has_fired = false;
};

/// Compiles the trigger's function and its WHEN.
[[nodiscard]] std::unique_ptr<Firing> make_firing(Processor& processor,
                                                  const tables::TriggerHandle& trigger);

/// What reacts to one kind of statement.
struct Listeners {
  struct Heard {
    tables::TriggerHandle trigger;
    /// Those of the statement's for which it fires.
    tables::Operations operations = 0;
  };

  /// In the order in which they fire.
  std::vector<Heard> triggers;
  std::vector<tables::TableHandle> windows;
};

[[nodiscard]] std::unique_ptr<row_plans::Reactions> make_reactions(
    Processor& processor, const row_plans::Relation& relation, Listeners listeners);

}  // namespace weir::reactions
