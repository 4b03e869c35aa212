#pragma once

#include "sql_streams/group_listing.hpp"

namespace weir::groups {
class Service;
}
namespace weir::queues {
class Service;
}

namespace weir {
class Runtime;
}

namespace weir::server {

/// Joins what the group coordinator knows with the progress of share groups, which it does not.
[[nodiscard]] sql::GroupListing group_listing(Runtime& runtime, groups::Service& groups,
                                              queues::Service& queues);

}  // namespace weir::server
