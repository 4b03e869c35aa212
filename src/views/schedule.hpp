#pragma once

#include "views/site.hpp"

namespace weir::views {

/// Runs a scheduled view's query, and has the runner apply the difference from its rows. Unlike a
/// rebuild it changes no definition, and so disturbs no transaction. If the query fails, the rows
/// stay, with a notice. The caller has the site's turn. Failures are raised.
void recompute(Site& site, const View& view, const CheckCancel& check_cancel);

}  // namespace weir::views
