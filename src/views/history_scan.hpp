#pragma once

#include "views/running_view.hpp"

namespace weir::views {

/// Pushes a stream's history to a view that is being built, as a query would read it: from Parquet
/// where there is some, on all the view's parts, and in no order. It calls `step` between portions,
/// with the number of records since the last call, and leaves the view's positions at the end of
/// what it has read. False, with nothing done, if the view needs the records themselves. Failures
/// are raised.
bool scan_history(Workbench& bench, RunningView& view, size_t input,
                  const std::function<void(size_t)>& step);

}  // namespace weir::views
