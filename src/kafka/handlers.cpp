#include "kafka/handlers.hpp"

#include <array>

#include "kafka_wire/api_versions.hpp"

namespace weir::kafka {

namespace {

using kafka_wire::ApiVersionsRequest;
using kafka_wire::ApiVersionsResponse;

void list_versions(Exchange exchange, ApiVersionsRequest request);
void refuse_version(Exchange exchange);

constexpr Handler api_versions = serves<list_versions>(0, 4);
constexpr Handler too_new_api_versions{.order = Order::alone, .start = refuse_version};

using namespace handlers;
constexpr std::array served = {
    &produce,          &fetch,
    &heartbeat,        &offset_commit,
    &metadata,         &list_offsets,
    &offset_fetch,     &find_coordinator,
    &join_group,       &sync_group,
    &leave_group,      &describe_groups,
    &list_groups,      &api_versions,
    &create_topics,    &delete_topics,
    &init_producer_id, &offset_for_leader_epoch,
    &delete_groups,    &offset_delete,
    &describe_cluster, &describe_configs,
};

ApiVersionsResponse versions(Code code) {
  ApiVersionsResponse response{.error_code = code};
  for (const Handler* handler : served) {
    response.api_keys.push_back({handler->api_key, handler->min_version, handler->max_version});
  }
  return response;
}

void list_versions(Exchange exchange, ApiVersionsRequest) {
  exchange.respond(versions(Code::none));
}

/// Answers in version 0, which every client reads, so that it can ask again in one that is served.
void refuse_version(Exchange exchange) {
  exchange.respond(exchange.encode(versions(Code::unsupported_version), 0));
}

}  // namespace

const Handler* find_handler(const kafka_wire::RequestHeader& header) {
  for (const Handler* handler : served) {
    if (handler->api_key == header.api_key && handler->min_version <= header.version &&
        header.version <= handler->max_version) {
      return handler;
    }
  }
  return header.api_key == api_versions.api_key ? &too_new_api_versions : nullptr;
}

}  // namespace weir::kafka
