#pragma once

#include <aws/s3/S3Client.h>

#include <atomic>
#include <memory>
#include <optional>

#include "base/bytes.hpp"
#include "base/runtime.hpp"
#include "s3/store.hpp"
#include "s3/url.hpp"

namespace weir::s3 {

namespace model = Aws::S3::Model;

/// Sends requests to one bucket, repeats those that may work another time, and explains those that
/// fail. Calls block. Thread-safe.
class Client {
 public:
  explicit Client(Url url);

  [[nodiscard]] const Url& url() const { return url_; }
  [[nodiscard]] const Service& service() const { return service_; }
  [[nodiscard]] const Aws::S3::S3Client& sdk() const { return *sdk_; }

  /// A request about the bucket.
  template <typename Request>
  [[nodiscard]] Request request() const {
    Request made;
    made.SetBucket(url_.bucket);
    return made;
  }
  /// A request about one key.
  template <typename Request>
  [[nodiscard]] Request request(const std::string& key) const {
    auto made = request<Request>();
    made.SetKey(key);
    return made;
  }

  /// Calls `attempt`, which returns an outcome of the SDK, until that is final or time is up. An
  /// error says that Weir cannot `action` the key. A missing object is `not_found`, a condition
  /// that does not hold `concurrent_change`, a range past the end `offset_out_of_range`, and
  /// whatever may pass `unavailable`.
  template <typename Attempt>
  [[nodiscard]] auto send(std::string_view action, std::string_view key, const Attempt& attempt) {
    using Answer = std::remove_cvref_t<decltype(attempt().GetResultWithOwnership())>;
    std::optional<Answer> answer;
    return repeat(action, key,
                  [&]() -> Failure {
                    auto outcome = attempt();
                    if (!outcome.IsSuccess()) return outcome.GetError();
                    answer.emplace(outcome.GetResultWithOwnership());
                    return std::nullopt;
                  })
        .transform([&] { return std::move(*answer); });
  }

  void stop_waiting() { is_stopping_ = true; }

 private:
  using Failure = std::optional<Aws::S3::S3Error>;

  [[nodiscard]] Status repeat(std::string_view action, std::string_view key,
                              const std::function<Failure()>& attempt);

  const Url url_;
  const Pin running_sdk_;
  Service service_;
  std::unique_ptr<Aws::S3::S3Client> sdk_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> has_given_up_ = false;
};

/// Bytes to be sent, and the checksum by which the service tells that they arrived.
class Payload {
 public:
  explicit Payload(ByteView bytes);

  [[nodiscard]] const std::string& checksum() const { return checksum_; }
  /// Call it for each attempt, since one that failed has read some of the body.
  template <typename Request>
  void attach_to(Request& request) const {
    request.SetBody(open());
    request.SetContentLength(std::ssize(bytes_));
    request.SetChecksumCRC32C(checksum_);
  }

 private:
  [[nodiscard]] std::shared_ptr<std::iostream> open() const;

  ByteView bytes_;
  std::string checksum_;
};

}  // namespace weir::s3
