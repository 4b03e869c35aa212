#pragma once

#include <span>

#include "ledger/cluster.hpp"

namespace weir::ledger {

/// Lists `nodes` in the order in which they should get copies: first those in `kept`, and then
/// always one from a rack that has the fewest so far. Among equals it draws lots.
[[nodiscard]] std::vector<MemberId> place(std::vector<Node> nodes, std::span<const MemberId> kept,
                                          Runtime& runtime);

}  // namespace weir::ledger
