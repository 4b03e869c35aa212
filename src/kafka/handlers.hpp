#pragma once

#include "kafka/exchange.hpp"

namespace weir::kafka {

enum class Order {
  /// Starts once every earlier request on the connection has been answered.
  alone,
  /// Starts as soon as the request before it allows.
  pipelined,
};

/// Serves some versions of one API. ApiVersions advertises exactly these.
struct Handler {
  int16_t api_key;
  int16_t min_version;
  int16_t max_version;
  Order order;
  void (*start)(Exchange exchange);
};

namespace detail {
template <typename Outcome, typename Request>
Request request_of(Outcome (*)(Exchange, Request));
}

/// Declares that `Serve(Exchange, Request)` handles these versions of its request.
template <auto Serve>
consteval Handler serves(int16_t min_version, int16_t max_version, Order order = Order::alone) {
  using Request = decltype(detail::request_of(Serve));
  WEIR_ASSERT(max_version <= Request::api.max_version);
  return {Request::api.key, min_version, max_version, order, [](Exchange exchange) {
            Request request;
            if (exchange.read(request)) Serve(std::move(exchange), std::move(request));
          }};
}

/// Null if the API or its version is not served.
[[nodiscard]] const Handler* find_handler(const kafka_wire::RequestHeader& header);

namespace handlers {
extern const Handler produce, init_producer_id;
extern const Handler fetch;
extern const Handler list_offsets, offset_for_leader_epoch;
extern const Handler metadata, describe_cluster, find_coordinator;
extern const Handler create_topics, delete_topics;
extern const Handler describe_configs;
extern const Handler join_group, sync_group, heartbeat, leave_group;
extern const Handler offset_commit, offset_fetch, offset_delete;
extern const Handler describe_groups, list_groups, delete_groups;
}  // namespace handlers

}  // namespace weir::kafka
