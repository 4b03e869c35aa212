#include "kafka/handlers.hpp"

#include <algorithm>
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

struct Feature {
  const char* name;
  int16_t level;
};
/// Clients and tools choose the newer protocols by these.
constexpr std::array features{Feature{"group.version", 1}, Feature{"share.version", 2},
                              Feature{"transaction.version", 2}};

/// In order of their keys.
const Handlers& served() {
  static const Handlers all = [] {
    Handlers gathered{api_versions};
    for (const auto listed :
         {cluster_admin_handlers, configs_handlers, fetch_handlers, group_admin_handlers,
          group_heartbeats_handlers, group_membership_handlers, group_offsets_handlers,
          metadata_handlers, offsets_handlers, produce_handlers, queue_admin_handlers,
          queue_delivery_handlers, topic_admin_handlers, transaction_admin_handlers,
          transactions_handlers}) {
      std::ranges::copy(listed(), std::back_inserter(gathered));
    }
    std::ranges::sort(gathered, {}, &Handler::api_key);
    return gathered;
  }();
  return all;
}

ApiVersionsResponse versions(Code code) {
  ApiVersionsResponse response{.error_code = code, .finalized_features_epoch = 0};
  for (const Handler& handler : served()) {
    response.api_keys.push_back({handler.api_key, handler.min_version, handler.max_version});
  }
  for (const auto& [name, level] : features) {
    response.supported_features.push_back({name, 1, level});
    response.finalized_features.push_back({name, level, level});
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
  const auto handler = std::ranges::lower_bound(served(), header.api_key, {}, &Handler::api_key);
  if (handler != served().end() && handler->api_key == header.api_key &&
      handler->min_version <= header.version && header.version <= handler->max_version) {
    return &*handler;
  }
  return header.api_key == api_versions.api_key ? &too_new_api_versions : nullptr;
}

}  // namespace weir::kafka
