#include "cli/http_call.hpp"

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "cli/json.hpp"

namespace weir::cli {
namespace {

constexpr size_t max_line_bytes = 256 * mib;
constexpr long success_status = 200;

size_t append_lines(char* data, size_t /*unit*/, size_t size, void* received) {
  return static_cast<std::string*>(received)->append(data, size).size() <= max_line_bytes ? size
                                                                                          : 0;
}

}  // namespace

CurlHandle make_curl_handle() {
  CurlHandle handle(curl_easy_init());
  curl_easy_setopt(handle.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  // Kafka and SQL connections go direct, so a proxy could only mislead.
  curl_easy_setopt(handle.get(), CURLOPT_NOPROXY, "*");
  curl_easy_setopt(handle.get(), CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle.get(), CURLOPT_NOSIGNAL, 1L);
  return handle;
}

void aim(const CurlHandle& handle, std::string server_url, const std::string& path) {
  while (server_url.ends_with('/')) server_url.pop_back();
  curl_easy_setopt(handle.get(), CURLOPT_URL, (server_url + path).c_str());
}

std::string percent_encoded(std::string_view text) {
  const Owned<char, curl_free> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  return encoded.get();
}

std::unexpected<Error> refusal_of(long status, std::string_view body) {
  constexpr long not_found_status = 404;
  return fail(status == not_found_status ? ErrorCode::not_found : ErrorCode::unavailable, "{}",
              json_member(body, "error")
                  .value_or(fmt::format("the server answers with status {}", status)));
}

std::unexpected<Error> connection_lost(std::string_view why) {
  return fail(ErrorCode::unavailable, "lost the server: {}; run the command again", why);
}

LineCall::LineCall(const std::string& server_url, const std::string& path) {
  aim(handle_, server_url, path);
  curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, "");
  curl_easy_setopt(handle_.get(), CURLOPT_WRITEFUNCTION, append_lines);
  curl_easy_setopt(handle_.get(), CURLOPT_WRITEDATA, &received_);
  curl_multi_add_handle(driver_.get(), handle_.get());
}

LineCall::~LineCall() { curl_multi_remove_handle(driver_.get(), handle_.get()); }

Result<std::string> LineCall::next_line() {
  for (size_t searched = 0;;) {
    long status = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (const size_t end = received_.find('\n', searched);
        status == success_status && end != std::string::npos) {
      std::string line = received_.substr(0, end);
      received_.erase(0, end + 1);
      return line;
    }
    searched = received_.size();
    if (outcome_ == CURLE_OK && status != success_status) return refusal_of(status, received_);
    if (outcome_)
      return connection_lost(outcome_ == CURLE_OK ? "it ended its answer"
                                                  : curl_easy_strerror(*outcome_));

    int count = 0;
    CURLMcode driven = curl_multi_poll(driver_.get(), nullptr, 0, 1'000, nullptr);
    if (driven == CURLM_OK) driven = curl_multi_perform(driver_.get(), &count);
    if (driven != CURLM_OK) return connection_lost(curl_multi_strerror(driven));
    if (const CURLMsg* const ended = curl_multi_info_read(driver_.get(), &count))
      outcome_ = ended->data.result;
  }
}

}  // namespace weir::cli
