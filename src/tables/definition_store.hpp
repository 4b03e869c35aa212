#pragma once

#include "base/result.hpp"
#include "state/draft.hpp"
#include "tables/definitions.hpp"

/// Definitions are keyed state too, so they commit with the rows that they describe.
namespace weir::tables {

/// Those of every tenant that has any.
[[nodiscard]] Result<std::map<TenantId, DefinitionsHandle>> load_definitions(state::Draft& draft);

[[nodiscard]] std::vector<state::SpaceId> spaces_of(const View& view);

/// The spaces and counters that only `before` uses.
[[nodiscard]] std::vector<state::SpaceId> abandoned_spaces(const Definitions& before,
                                                           const Definitions& after);

/// Writes what differs, and drops the spaces and counters that only `before` uses.
void store_definitions(state::Draft& draft, TenantId tenant, const Definitions& before,
                       const Definitions& after);

}  // namespace weir::tables
