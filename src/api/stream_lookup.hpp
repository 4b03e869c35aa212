#pragma once

#include "api/api.hpp"
#include "api/problem.hpp"
#include "catalog/stream.hpp"

/// What the routes under `/v1/streams` share.
namespace weir::api {

using StreamAction = Answer<http::Response> (*)(const Services&, http::Exchange&);

[[nodiscard]] http::Handler answering(const Services& services, StreamAction action);
[[nodiscard]] http::Response response_for(const Problem& problem);

/// The one in the path.
[[nodiscard]] Answer<catalog::StreamHandle> named_stream(const Services& services,
                                                         const http::Request& request);
[[nodiscard]] Answer<std::optional<PartitionId>> partition_asked(const http::Request& request);
[[nodiscard]] Answer<void> check_partition(const catalog::Stream& stream, PartitionId partition);

}  // namespace weir::api
