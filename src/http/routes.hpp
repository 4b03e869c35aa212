#pragma once

#include <expected>
#include <span>

#include "http/message.hpp"

namespace weir::http {

/// Runs on its connection's own thread, so it may block. If it has sent parts, what it returns is
/// the last.
using Handler = std::function<Response(Exchange&)>;

/// Something that a route reads from the query or from a header.
struct Parameter {
  std::string_view name;
  /// A type of JSON Schema.
  std::string_view type;
  std::string_view description;
  bool is_header = false;
};

/// What the routes of one API have in common.
struct Family {
  std::string_view name;
  /// Words an error that arises before a handler runs.
  Response (*refuse)(unsigned status, std::string_view message) = error_response;
  /// Refuses a query that has a name that its route does not list.
  bool checks_query = false;
  /// Of its bodies, and the name of its errors' shape, for the API's description.
  std::string_view content_type = "application/json";
  std::string_view error_shape = "Error";
};

struct Route {
  std::string_view method;
  /// A segment in braces, such as `{name}`, matches any that is not empty.
  std::string_view path;
  std::string_view summary;
  std::vector<Parameter> parameters;
  /// The names of its bodies' shapes in the API's description. It takes no body without the first.
  std::string_view request_shape;
  std::string_view response_shape;
  Handler handler;
  /// If it is less than the server's limit.
  size_t max_body_bytes = SIZE_MAX;
  Family family;
};

/// Which handler answers which request.
class Routes {
 public:
  /// A GET route also answers HEAD.
  void add(const Family& family, std::vector<Route> routes);

  [[nodiscard]] std::span<const Route> all() const { return routes_; }

  /// Fills in the request's parameters and query. Otherwise gives the answer: 400, 404 or 405.
  [[nodiscard]] std::expected<const Route*, Response> match(Request& request,
                                                            std::string_view query) const;

 private:
  std::vector<Route> routes_;
};

}  // namespace weir::http
