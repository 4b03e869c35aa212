#include "groups/messages.hpp"

#include <utility>

namespace weir::groups {

ByteView name_of(GroupType type) {
  switch (type) {
    case GroupType::classic:
      return "classic";
    case GroupType::consumer:
      return "consumer";
    case GroupType::share:
      return "share";
  }
  std::unreachable();
}

ByteView name_of(Phase phase) {
  switch (phase) {
    case Phase::empty:
      return "Empty";
    case Phase::joining:
      return "PreparingRebalance";
    case Phase::syncing:
      return "CompletingRebalance";
    case Phase::assigning:
      return "Assigning";
    case Phase::reconciling:
      return "Reconciling";
    case Phase::stable:
      return "Stable";
  }
  std::unreachable();
}

}  // namespace weir::groups
