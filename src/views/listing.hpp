#pragma once

#include "sql_streams/system_tables.hpp"
#include "views/site.hpp"

/// What people are shown of views.
namespace weir::views {

/// `weir_views`.
[[nodiscard]] sql_streams::SystemTable view_listing(std::function<Site&(TenantId)> site_of);

/// A line for each operator, indented under the one that it feeds. Failures are raised.
[[nodiscard]] std::string explain(Site& site, ObjectId view, const CheckCancel& check_cancel);

}  // namespace weir::views
