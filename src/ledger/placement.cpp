#include "ledger/placement.hpp"

#include <algorithm>
#include <map>

namespace weir::ledger {

std::vector<MemberId> place(std::vector<Node> nodes, std::span<const MemberId> kept,
                            Runtime& runtime) {
  for (size_t left = nodes.size(); left > 1; --left)
    std::swap(nodes[left - 1], nodes[runtime.random() % left]);
  std::map<std::string, size_t> copies;
  std::vector<MemberId> order;
  while (!nodes.empty()) {
    const auto best = std::ranges::min_element(nodes, {}, [&](const Node& node) {
      return std::pair(!std::ranges::contains(kept, node.member), copies[node.rack]);
    });
    ++copies[best->rack];
    order.push_back(best->member);
    nodes.erase(best);
  }
  return order;
}

}  // namespace weir::ledger
