#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/ids.hpp"

namespace weir::http {

/// How far past the end of a request's body a parser may read.
constexpr size_t body_padding_bytes = 64;

struct Field {
  std::string name;
  std::string value;
};
using Fields = std::vector<Field>;

/// The value of the first field of that name.
[[nodiscard]] std::optional<std::string_view> find(const Fields& fields, std::string_view name);

struct Request {
  std::string method;
  /// The target up to any `?`, as it was sent.
  std::string path;
  /// What the `{name}` parts of the route's path stand for. Decoded, as is the query.
  Fields parameters;
  Fields query;
  /// Their names are in lower case.
  Fields headers;
  Bytes body;
  Caller caller;
};

struct Response {
  unsigned status = 200;
  std::string content_type = "application/json";
  Bytes body;
  Fields headers;
  /// Closes the connection without ending a response that was sent in parts, which is how a client
  /// learns that it is incomplete.
  bool is_cut_short = false;
};

/// The JSON string for a text. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string quoted(std::string_view text);

/// A response whose body is `{"error": message}`.
[[nodiscard]] Response error_response(unsigned status, std::string_view message);

/// A request that is being answered. It belongs to the thread of its handler.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual const Request& request() const = 0;

  /// Sends the body so far and empties it, after the status and headers if this is the first part.
  /// Blocks while the client does not read. False once no more is wanted.
  [[nodiscard]] virtual bool send_part(Response& response) = 0;
  [[nodiscard]] virtual bool has_sent_part() const = 0;

  /// Whether the client has gone, or the server is stopping.
  [[nodiscard]] virtual bool is_abandoned() const = 0;
  /// Calls `react` on some thread when that is so, unless the pin has been dropped.
  [[nodiscard]] virtual Pin when_abandoned(std::function<void()> react) = 0;
};

}  // namespace weir::http
