#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"

namespace weir::http {

struct Request {
  std::string method;
  /// The target up to any `?`.
  std::string path;
  std::string body;
};

struct Header {
  std::string name;
  std::string value;
};

struct Response {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body;
  std::vector<Header> headers;
};

/// A response whose body is `{"error": message}`.
[[nodiscard]] Response error_response(unsigned status, std::string_view message);

/// Runs on the HTTP thread, so it must not block. It may respond later, from any thread.
using Handler = std::function<void(const Request&, Callback<Response> respond)>;

/// Which handler answers which request.
class Routes {
 public:
  /// A GET route also answers HEAD.
  void add(std::string method, std::string path, Handler handler);

  /// Calls the request's handler, or responds with 404 or 405.
  void dispatch(const Request& request, Callback<Response> respond) const;

 private:
  struct Route {
    std::string method;
    std::string path;
    Handler handler;
  };

  std::vector<Route> routes_;
};

}  // namespace weir::http
