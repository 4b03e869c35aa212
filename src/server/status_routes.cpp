#include "server/status_routes.hpp"

#include <nlohmann/json.hpp>

#include "server/serve.hpp"

namespace weir::server {

std::string_view version() { return WEIR_VERSION; }

http::Routes status_routes(const std::atomic<Phase>& phase, const Advertisement& advertisement) {
  const auto once_ready = [&phase](const nlohmann::json& body) {
    return [&phase, text = body.dump() + '\n'](const http::Request&,
                                               Callback<http::Response> respond) {
      const Phase now = phase;
      if (now == Phase::ready) return respond({.body = text});
      respond(http::error_response(
          503, now == Phase::starting ? "the server is starting" : "the server is stopping"));
    };
  };
  http::Routes routes;
  routes.add("GET", "/ready", once_ready({{"ready", true}}));
  routes.add("GET", "/v1/server",
             once_ready({{"version", version()},
                         {"kafka", advertisement.kafka.to_string()},
                         {"sql", advertisement.sql.to_string()},
                         {"max_batch_bytes", advertisement.limits.max_batch_bytes}}));
  return routes;
}

}  // namespace weir::server
