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

using Handlers = std::vector<Handler>;

// One for each file of apis/.
Handlers cluster_admin_handlers();
Handlers configs_handlers();
Handlers fetch_handlers();
Handlers group_admin_handlers();
Handlers group_heartbeats_handlers();
Handlers group_membership_handlers();
Handlers group_offsets_handlers();
Handlers metadata_handlers();
Handlers offsets_handlers();
Handlers produce_handlers();
Handlers queue_admin_handlers();
Handlers queue_delivery_handlers();
Handlers topic_admin_handlers();
Handlers transaction_admin_handlers();
Handlers transactions_handlers();

}  // namespace weir::kafka
