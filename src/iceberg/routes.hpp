#pragma once

#include "http/routes.hpp"
#include "iceberg/service.hpp"

namespace weir::iceberg {

/// Adds the REST catalog. `storage` is what clients are told of how to reach tier 2. The streams
/// and the service must outlive the last request.
void add_routes(http::Routes& routes, streams::Streams& streams, Service& service,
                const http::Fields& storage);

}  // namespace weir::iceberg
