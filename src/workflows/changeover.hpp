#pragma once

#include "tables/transaction.hpp"

namespace weir::workflows {

/// Gives the triggers and windows that a transaction has made or changed their starting points. It
/// holds all lanes. `events` are those that it will commit besides its emissions, and may gain
/// these. Blocks. Failures are raised.
void change_over(tables::Transaction& transaction, std::vector<commits::Events>& events);

/// Changes the transaction's definitions.
void set_state(tables::Transaction& transaction, std::span<const tables::ObjectId> triggers,
               tables::Trigger::State state);

/// Returns once all that transactions have committed is in its streams. The transaction holds all
/// lanes, so no more can come.
void await_deliveries(tables::Transaction& transaction);

}  // namespace weir::workflows
