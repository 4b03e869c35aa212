#pragma once

#include "views/site.hpp"
#include "views/subscription.hpp"

namespace weir::views {

/// Failures are raised.
[[nodiscard]] std::unique_ptr<Subscription> subscribe(Site& site, ObjectId view,
                                                      const SubscriptionOptions& options,
                                                      const CheckCancel& check_cancel);

}  // namespace weir::views
