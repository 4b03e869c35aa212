#include "server/status_routes.hpp"

#include <fmt/format.h>

#include "server/serve.hpp"

namespace weir::server {

std::string_view version() { return WEIR_VERSION; }

http::Routes status_routes(const Advertisement& advertisement) {
  const auto always = [](const std::string& json) {
    return [body = json + '\n'](http::Exchange&) { return http::Response{.body = body}; };
  };
  const std::string description = fmt::format(
      R"({{"kafka":{},"max_batch_bytes":{},"sql":{},"version":"{}"}})",
      http::quoted(advertisement.kafka.to_string()), advertisement.limits.max_batch_bytes,
      http::quoted(advertisement.sql.to_string()), version());
  http::Routes routes;
  routes.add({"Server"}, {{"GET",
                           "/ready",
                           "Answers 200 while the server takes requests",
                           {},
                           "",
                           "Ready",
                           always(R"({"ready":true})")},
                          {"GET",
                           "/v1/server",
                           "Gives the version, and the addresses for Kafka and SQL",
                           {},
                           "",
                           "Server",
                           always(description)}});
  return routes;
}

}  // namespace weir::server
