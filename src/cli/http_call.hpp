#pragma once

#include <curl/curl.h>

#include <optional>
#include <span>
#include <string>

#include "base/result.hpp"
#include "cli/owned.hpp"

namespace weir::cli {

using CurlHandle = Owned<CURL, curl_easy_cleanup>;

/// A handle with what every call to a server has in common.
[[nodiscard]] CurlHandle make_curl_handle();
void aim(const CurlHandle& handle, std::string server_url, const std::string& path);
[[nodiscard]] std::string percent_encoded(std::string_view text);

/// Why the server gave this status and body.
[[nodiscard]] std::unexpected<Error> refusal_of(long status, std::string_view body);
[[nodiscard]] std::unexpected<Error> connection_lost(std::string_view why);

/// A POST whose answer comes a line at a time, for as long as the server likes.
class LineCall {
 public:
  LineCall(const std::string& server_url, const std::string& path);
  LineCall(const LineCall&) = delete;
  /// Hangs up.
  ~LineCall();

  /// Blocks. It fails at the end of the answer too.
  [[nodiscard]] Result<std::string> next_line();

 private:
  const CurlHandle handle_ = make_curl_handle();
  const Owned<CURLM, curl_multi_cleanup> driver_{curl_multi_init()};
  std::string received_;
  std::optional<CURLcode> outcome_;
};

}  // namespace weir::cli
