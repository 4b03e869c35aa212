#include "api/backup_routes.hpp"

#include <absl/strings/escaping.h>

#include <condition_variable>
#include <map>
#include <semaphore>
#include <set>

#include "api/problem.hpp"
#include "backup/report_json.hpp"
#include "backup/taking.hpp"
#include "streams/streams.hpp"

namespace weir::api {
namespace {

constexpr const char* lines_type = "application/x-ndjson";
constexpr const char* bytes_type = "application/octet-stream";
constexpr size_t max_claims = 16;
/// Long enough to notice that an earlier client has gone.
constexpr std::chrono::seconds claim_patience(2);
constexpr int64_t default_hold_seconds = 60;
constexpr int64_t max_hold_seconds = 3'600;
constexpr std::chrono::milliseconds progress_interval(200);

struct Hold {
  backup::Offer offer;
  std::atomic<Instant> last_used;
};

/// The backups and the check that are under way. Thread-safe.
class BackupDesk {
 public:
  BackupDesk(streams::Streams& streams, const lake::Lake& lake) : streams_(streams), lake_(lake) {}

  Answer<http::Response> hold(http::Exchange& exchange) {
    const http::Request& request = exchange.request();
    WEIR_LET(seconds, number_of(request, "timeout", 1, max_hold_seconds));
    const std::string id = fmt::format("{:016x}", streams_.runtime().random());
    const std::string destination(find(request.query, "destination").value_or(id));
    Answer<Pin> turn =
        claim("to " + destination, "another backup to that destination is under way");
    WEIR_TRY(turn);
    WEIR_LET(offer, backup::Offer::pin(streams_));
    const auto held = std::make_shared<Hold>(std::move(offer), streams_.runtime().now());
    const Pin listed(nullptr, [&](const void*) {
      const std::scoped_lock lock(mutex_);
      holds_.erase(id);
    });
    {
      const std::scoped_lock lock(mutex_);
      holds_[id] = held;
    }
    http::Response response{
        .content_type = lines_type,
        .body = fmt::format("{{\"id\":\"{}\",\"point\":\"{}\"}}\n", id,
                            absl::Base64Escape(backup::frame_point(held->offer.point())))};
    std::counting_semaphore<> gone(exchange.send_part(response) ? 0 : 1);
    const Pin reaction = exchange.when_abandoned([&] { gone.release(); });
    const auto deadline = [&] {
      return held->last_used.load() + std::chrono::seconds(seconds.value_or(default_hold_seconds));
    };
    while (!gone.try_acquire_until(deadline()) && streams_.runtime().now() < deadline()) {
    }
    return response;
  }

  Answer<http::Response> read(http::Exchange& exchange) {
    const http::Request& request = exchange.request();
    WEIR_LET(held, renew(request));
    const std::optional<std::string_view> name = find(request.query, "object");
    http::Response response{.content_type = bytes_type};
    if (!name) return response;
    WEIR_LET(position, number_of(request, "position", 0, INT64_MAX));
    WEIR_LET(length, number_of(request, "length", 0, backup::Origin::max_read_bytes));
    const size_t most = length.value_or(backup::Origin::max_read_bytes);
    const Reservation memory = streams_.runtime().await<Reservation>(
        [&](auto granted) { streams_.memory().reserve(most, std::move(granted)); });
    WEIR_LET(size, held->offer.read(std::string(*name), position.value_or(0), most, response.body));
    response.headers = {{"Weir-Size", std::to_string(size)},
                        {"Weir-Checksum", std::to_string(crc32c(response.body))}};
    // Sent from here, while its memory is reserved.
    std::ignore = exchange.send_part(response);
    return response;
  }

  Answer<http::Response> verify(http::Exchange& exchange) {
    Answer<Pin> turn = claim("verify", "another check is under way");
    WEIR_TRY(turn);
    http::Response response{.content_type = lines_type};
    Instant next_line;
    const auto report =
        backup::verify_server(streams_, lake_, [&](std::string_view object, double share) {
          const Instant now = streams_.runtime().now();
          if (now < next_line) return Status();
          next_line = now + progress_interval;
          response.body =
              fmt::format("{{\"progress\":{:.3f},\"object\":{}}}\n", share, http::quoted(object));
          if (!exchange.is_abandoned() && exchange.send_part(response)) return Status();
          return Status(
              fail(ErrorCode::unavailable, "the server is stopping, or the client has gone"));
        });
    if (!exchange.has_sent_part()) WEIR_TRY(report);
    response.body = report ? backup::to_json(*report)
                           : fmt::format(R"({{"error":{}}})", http::quoted(report.error().message));
    response.body += '\n';
    return response;
  }

 private:
  /// Keeps others from the same work while the pin lives.
  Answer<Pin> claim(const std::string& work, std::string_view conflict) {
    std::unique_lock lock(mutex_);
    if (!released_.wait_for(lock, claim_patience, [&] { return !claims_.contains(work); }))
      return reject(409, "{}; wait for it to end", conflict);
    if (claims_.size() == max_claims)
      return reject(429, "{} backups and checks are under way; wait for one to end", max_claims);
    claims_.insert(work);
    return Pin(nullptr, [this, work](const void*) {
      const std::scoped_lock ending(mutex_);
      claims_.erase(work);
      released_.notify_all();
    });
  }

  Answer<std::shared_ptr<Hold>> renew(const http::Request& request) {
    const std::scoped_lock lock(mutex_);
    const auto found = holds_.find(std::string(find(request.parameters, "id").value_or("")));
    if (found == holds_.end())
      return reject(410, "the server no longer keeps that backup's objects; start it again");
    found->second->last_used = streams_.runtime().now();
    return found->second;
  }

  streams::Streams& streams_;
  const lake::Lake& lake_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::set<std::string> claims_;
  std::map<std::string, std::shared_ptr<Hold>> holds_;
};

}  // namespace

void add_backup_routes(http::Routes& routes, streams::Streams& streams, const lake::Lake& lake) {
  const auto handled_by = [desk = std::make_shared<BackupDesk>(streams, lake)](auto call) {
    return [desk, call](http::Exchange& exchange) {
      Answer<http::Response> answer = std::invoke(call, *desk, exchange);
      if (answer) return std::move(*answer);
      return http::error_response(answer.error().status(), answer.error().message);
    };
  };
  routes.add({.name = "Backup", .checks_query = true, .content_type = lines_type},
             {{"POST",
               "/v1/verify",
               "Checks all stored data: lines of progress, then the report",
               {},
               "",
               "Object",
               handled_by(&BackupDesk::verify)},
              {"POST",
               "/v1/backups",
               "Gives a restore point, and keeps its objects while the connection stays open",
               {{"destination", "string", "Only one backup at a time may name the same"},
                {"timeout", "integer",
                 "Lets go after this many seconds without a request; 60 by default"}},
               "",
               "Object",
               handled_by(&BackupDesk::hold)}});
  routes.add({.name = "Backup", .checks_query = true, .content_type = bytes_type},
             {{"GET",
               "/v1/backups/{id}",
               "Renews a backup's hold, and gives a part of one of its objects",
               {{"object", "string", "Its name in tier 2"},
                {"position", "integer", "The first byte"},
                {"length", "integer", "At most 4 MiB, which is the default"}},
               "",
               "Bytes",
               handled_by(&BackupDesk::read)}});
}

}  // namespace weir::api
