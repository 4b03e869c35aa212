#include "cli/held_point.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <condition_variable>

#include "cli/json.hpp"

namespace weir::cli {
namespace {

/// A sixth of the time after which the server lets go.
constexpr std::chrono::seconds renewal_interval(10);
/// Longer than the server keeps trying to read its tier 2.
constexpr long part_timeout_seconds = 600;
constexpr long renewal_timeout_seconds = 30;
constexpr long receive_buffer_bytes = 512 * kib;
constexpr size_t max_refusal_bytes = 64 * kib;

struct Download {
  CURL* handle;
  std::span<char> room;
  std::string refusal;

  [[nodiscard]] long status() const {
    long status = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
  }
  [[nodiscard]] bool is_refused() const { return status() != 200; }
};

size_t append_download(char* data, size_t /*unit*/, size_t size, void* target) {
  Download& download = *static_cast<Download*>(target);
  if (download.is_refused())
    return download.refusal.append(data, size).size() <= max_refusal_bytes ? size : 0;
  if (size > download.room.size()) return 0;
  std::memcpy(download.room.data(), data, size);
  download.room = download.room.subspan(size);
  return size;
}

std::optional<uint64_t> number_in_header(const CurlHandle& handle, const char* name) {
  curl_header* header = nullptr;
  uint64_t number = 0;
  if (curl_easy_header(handle.get(), name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK ||
      !absl::SimpleAtoi(header->value, &number)) {
    return std::nullopt;
  }
  return number;
}

}  // namespace

Result<std::unique_ptr<HeldPoint>> HeldPoint::hold(const std::string& server_url,
                                                   std::string_view destination) {
  std::unique_ptr<HeldPoint> held(
      new HeldPoint(server_url, "/v1/backups?destination=" + percent_encoded(destination)));
  WEIR_LET(line, held->hold_.next_line());
  const std::optional<std::string> id = json_member(line, "id");
  Bytes framed;
  if (!id || !absl::Base64Unescape(json_member(line, "point").value_or(""), &framed))
    return connection_lost("its answer is not a restore point");
  WEIR_LET(point, backup::parse_point(framed, "the server's restore point"));
  held->point_ = std::move(point);
  held->path_ = "/v1/backups/" + percent_encoded(*id);
  held->renewer_ = std::jthread(std::bind_front(&HeldPoint::keep_renewing, held.get()));
  return held;
}

Result<uint64_t> HeldPoint::read(const std::string& name, uint64_t position, std::span<char> into) {
  const auto handle = borrow_handle();
  WEIR_LET(bytes, get(*handle,
                      fmt::format("?object={}&position={}&length={}", percent_encoded(name),
                                  position, into.size()),
                      into));
  const std::optional<uint64_t> size = number_in_header(*handle, "Weir-Size");
  if (!size || number_in_header(*handle, "Weir-Checksum") != crc32c(bytes) ||
      bytes.size() != std::min<uint64_t>(into.size(), *size - std::min(*size, position))) {
    return fail(ErrorCode::unavailable,
                "a part of {} was damaged on its way from the server; run the command again", name);
  }
  return *size;
}

Status HeldPoint::confirm() {
  return get(*borrow_handle(), "", {}).transform([](ByteView) {});
}

Result<ByteView> HeldPoint::get(const CurlHandle& handle, const std::string& query,
                                std::span<char> into) const {
  Download download{handle.get(), into};
  aim(handle, server_url_, path_ + query);
  curl_easy_setopt(handle.get(), CURLOPT_WRITEDATA, &download);
  curl_easy_setopt(handle.get(), CURLOPT_TIMEOUT,
                   query.empty() ? renewal_timeout_seconds : part_timeout_seconds);
  if (const CURLcode code = curl_easy_perform(handle.get()); code != CURLE_OK)
    return connection_lost(curl_easy_strerror(code));
  if (download.is_refused()) return refusal_of(download.status(), download.refusal);
  return ByteView(into.data(), into.size() - download.room.size());
}

std::shared_ptr<const CurlHandle> HeldPoint::borrow_handle() {
  auto handle = std::make_unique<CurlHandle>();
  const std::scoped_lock lock(mutex_);
  if (idle_handles_.empty()) {
    *handle = make_curl_handle();
    curl_easy_setopt(handle->get(), CURLOPT_WRITEFUNCTION, append_download);
    curl_easy_setopt(handle->get(), CURLOPT_BUFFERSIZE, receive_buffer_bytes);
  } else {
    *handle = std::move(idle_handles_.back());
    idle_handles_.pop_back();
  }
  return {handle.release(), [this](CurlHandle* borrowed) {
            const std::unique_ptr<CurlHandle> returned(borrowed);
            const std::scoped_lock returning(mutex_);
            idle_handles_.push_back(std::move(*returned));
          }};
}

void HeldPoint::keep_renewing(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stopping;
  while (!stopping.wait_for(lock, stop, renewal_interval, [&] { return stop.stop_requested(); })) {
    // If the hold is lost, the next read or the last confirmation says so.
    std::ignore = confirm();
  }
}

}  // namespace weir::cli
