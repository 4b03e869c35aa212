#pragma once

#include "views/site.hpp"

/// Removes the copies that views have of erased records. See `Service`.
namespace weir::views {

[[nodiscard]] std::vector<std::string> around_erasure(Site& site, StreamId stream,
                                                      const CheckCancel& check_cancel,
                                                      const std::function<void()>& erase);
void forget_changes(Site& site, const CheckCancel& check_cancel);

}  // namespace weir::views
