#include "s3/client.hpp"

#include <absl/strings/escaping.h>
#include <aws/core/Aws.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/config/EndpointResolver.h>
#include <fmt/format.h>

#include <array>
#include <spanstream>
#include <thread>

namespace weir::s3 {
namespace {

using namespace std::chrono_literals;
using Aws::Http::HttpResponseCode;
using Aws::S3::S3Error;
using Aws::S3::S3Errors;

constexpr unsigned max_connections = 64;
constexpr std::chrono::milliseconds connect_timeout = 3s;
/// A request fails once no byte has moved for this long.
constexpr std::chrono::milliseconds stall_timeout = 10s;
/// The pauses between attempts double from the first, and end once a call has taken this long.
constexpr std::chrono::microseconds first_pause = 20ms;
constexpr auto retry_period = 3s;

/// The SDK counts how often it has been started. Its log stays off, since that shows headers.
Pin start_sdk() {
  auto options = std::make_shared<Aws::SDKOptions>();
  Aws::InitAPI(*options);
  return {options.get(), [options](const void*) { Aws::ShutdownAPI(*options); }};
}

Aws::S3::S3ClientConfiguration configuration() {
  Aws::S3::S3ClientConfiguration settings;
  settings.maxConnections = max_connections;
  settings.connectTimeoutMs = connect_timeout.count();
  settings.requestTimeoutMs = stall_timeout.count();
  settings.disableExpectHeader = true;
  // The SDK would count attempts, where a caller and a shutdown need a bound on time.
  settings.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  // Weir checks what it reads against checksums of its own.
  settings.checksumConfig.responseChecksumValidation =
      Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return settings;
}

ErrorCode code_of(const S3Error& error) {
  const HttpResponseCode status = error.GetResponseCode();
  if (status == HttpResponseCode::PRECONDITION_FAILED) return ErrorCode::concurrent_change;
  if (status == HttpResponseCode::REQUESTED_RANGE_NOT_SATISFIABLE) {
    return ErrorCode::offset_out_of_range;
  }
  if (status == HttpResponseCode::NOT_FOUND) {
    return error.GetErrorType() == S3Errors::NO_SUCH_BUCKET ? ErrorCode::io : ErrorCode::not_found;
  }
  // Two conditional puts that overlap may both be told to try again.
  const bool may_pass = error.ShouldRetry() ||
                        error.GetExceptionName() == "ConditionalRequestConflict" ||
                        (status >= HttpResponseCode::INTERNAL_SERVER_ERROR &&
                         status != HttpResponseCode::NOT_IMPLEMENTED);
  return may_pass ? ErrorCode::unavailable : ErrorCode::io;
}

std::string_view advice_for(const S3Error& error) {
  switch (error.GetErrorType()) {
    case S3Errors::NO_SUCH_BUCKET:
      return "; create the bucket, or name another";
    case S3Errors::INVALID_ACCESS_KEY_ID:
    case S3Errors::SIGNATURE_DOES_NOT_MATCH:
      return "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    case S3Errors::ACCESS_DENIED:
      return "; check that AWS credentials are set, and that their policy allows this";
    case S3Errors::NETWORK_CONNECTION:
      return "; check the network, AWS_ENDPOINT_URL and AWS_REGION";
    default:
      return error.GetResponseCode() == HttpResponseCode::MOVED_PERMANENTLY ? "; check AWS_REGION"
                                                                            : "";
  }
}

/// Only the name and the message: the rest of an error's body may quote the signed request.
std::string cause_of(const S3Error& error) {
  std::string_view message = error.GetMessage();
  if (message.ends_with('.')) message.remove_suffix(1);
  if (error.GetResponseCode() == HttpResponseCode::REQUEST_NOT_MADE) return std::string(message);
  return fmt::format("{} (HTTP {}{}{})", message, std::to_underlying(error.GetResponseCode()),
                     error.GetExceptionName().empty() ? "" : " ", error.GetExceptionName());
}

}  // namespace

Client::Client(Url url) : url_(std::move(url)), running_sdk_(start_sdk()) {
  Aws::S3::S3ClientConfiguration settings = configuration();
  service_ = {settings.region,
              Aws::Config::EndpointResolver::EndpointSource("s3", settings.profileName)};
  settings.endpointOverride = service_.endpoint;
  // Other services than Amazon's seldom have a host name for each bucket.
  settings.useVirtualAddressing = service_.endpoint.empty();
  sdk_ = std::make_unique<Aws::S3::S3Client>(settings);
}

Status Client::repeat(std::string_view action, std::string_view key,
                      const std::function<Failure()>& attempt) {
  Runtime& runtime = system_runtime();
  const Instant deadline = runtime.now() + retry_period;
  for (auto pause = first_pause; !has_given_up_; pause *= 2) {
    const Failure failure = attempt();
    if (!failure) return {};
    const ErrorCode code = code_of(*failure);
    // One connection may hang while the service is well, so even a time-out gets another attempt.
    const bool is_late = runtime.now() + pause > deadline && (pause > first_pause || is_stopping_);
    if (code != ErrorCode::unavailable || is_late) {
      if (code == ErrorCode::unavailable && is_stopping_) has_given_up_ = true;
      return fail(code, "cannot {} {}: {}{}", action, url_.of_key(key), cause_of(*failure),
                  advice_for(*failure));
    }
    std::this_thread::sleep_for(pause / 2 + (pause / 2) * (runtime.random() % 100) / 100);
  }
  return fail(ErrorCode::unavailable, "cannot {} {}: the store is down and the server is stopping",
              action, url_.of_key(key));
}

Payload::Payload(ByteView bytes) : bytes_(bytes) {
  std::array<char, sizeof(uint32_t)> digest{};
  store_big_endian(digest.data(), crc32c(bytes));
  checksum_ = absl::Base64Escape({digest.data(), digest.size()});
}

std::shared_ptr<std::iostream> Payload::open() const {
  // The SDK asks for a stream that can be written to, and only reads it.
  return std::make_shared<std::spanstream>(
      std::span(const_cast<char*>(bytes_.data()), bytes_.size()), std::ios::in);
}

}  // namespace weir::s3
