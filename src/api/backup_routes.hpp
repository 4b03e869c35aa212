#pragma once

#include "backup/serving.hpp"
#include "http/routes.hpp"

namespace weir::api {

/// Adds what `weir backup` and `weir verify` call. Do so before `add_routes`.
void add_backup_routes(http::Routes& routes, streams::Streams& streams, const lake::Lake& lake);

}  // namespace weir::api
