#include "http/routes.hpp"

#include <nlohmann/json.hpp>

namespace weir::http {

Response error_response(unsigned status, std::string_view message) {
  using nlohmann::json;
  const json body = {{"error", message}};
  return {.status = status,
          .body = body.dump(-1, ' ', true, json::error_handler_t::replace) + '\n'};
}

void Routes::add(std::string method, std::string path, Handler handler) {
  if (method == "GET") routes_.push_back({"HEAD", path, handler});
  routes_.push_back({std::move(method), std::move(path), std::move(handler)});
}

void Routes::dispatch(const Request& request, Callback<Response> respond) const {
  std::string allowed;
  for (const Route& route : routes_) {
    if (route.path != request.path) continue;
    if (route.method == request.method) return route.handler(request, std::move(respond));
    allowed += (allowed.empty() ? "" : ", ") + route.method;
  }
  if (allowed.empty()) return respond(error_response(404, "there is nothing at " + request.path));
  Response refusal = error_response(405, request.path + " takes only " + allowed);
  refusal.headers.push_back({"Allow", allowed});
  respond(std::move(refusal));
}

}  // namespace weir::http
