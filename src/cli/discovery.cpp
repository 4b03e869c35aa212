#include "cli/discovery.hpp"

#include <chrono>
#include <thread>

#include "base/bytes.hpp"
#include "cli/http_call.hpp"
#include "cli/json.hpp"
#include "server/units.hpp"

namespace weir::cli {
namespace {

constexpr size_t max_body_bytes = 64 * mib;
constexpr std::chrono::seconds patience(10);
constexpr long unavailable_status = 503;

size_t append_body(char* data, size_t /*unit*/, size_t size, void* answer) {
  std::string& body = static_cast<HttpAnswer*>(answer)->body;
  return body.append(data, size).size() <= max_body_bytes ? size : 0;
}

}  // namespace

Result<HttpAnswer> http_get(const std::string& url, const std::string& path) {
  const CurlHandle request = make_curl_handle();
  HttpAnswer answer;
  aim(request, url, path);
  curl_easy_setopt(request.get(), CURLOPT_TIMEOUT, static_cast<long>(patience.count()));
  curl_easy_setopt(request.get(), CURLOPT_WRITEFUNCTION, append_body);
  curl_easy_setopt(request.get(), CURLOPT_WRITEDATA, &answer);
  if (const CURLcode code = curl_easy_perform(request.get()); code != CURLE_OK) {
    return fail(ErrorCode::unavailable,
                "cannot reach Weir at {}: {}; start it with `weir serve`, or give its HTTP address "
                "with --server or WEIR_SERVER",
                url, curl_easy_strerror(code));
  }
  curl_easy_getinfo(request.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  return answer;
}

Result<ServerDescription> discover(const std::string& url) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (true) {
    WEIR_LET(answer, http_get(url, "/v1/server"));
    const auto member = [&](std::string_view name) {
      return json_member(answer.body, name).value_or("");
    };
    const auto kafka = net::Address::parse(member("kafka"));
    const auto sql = net::Address::parse(member("sql"));
    const auto max_batch_bytes = server::parse_count(member("max_batch_bytes"), 1, gib);
    if (kafka && sql && max_batch_bytes) return ServerDescription{*kafka, *sql, *max_batch_bytes};
    if (answer.status != unavailable_status) {
      return fail(ErrorCode::invalid_argument,
                  "{} answers with status {}, but not as Weir does; check --server or WEIR_SERVER",
                  url, answer.status);
    }
    if (std::chrono::steady_clock::now() > deadline) {
      return fail(ErrorCode::unavailable, "Weir at {} is not ready: {}; try again soon", url,
                  member("error"));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

}  // namespace weir::cli
