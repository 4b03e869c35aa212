#include <hdr/hdr_histogram.h>
#include <sys/prctl.h>

#include "kafka_wire/produce.hpp"
#include "load/load.hpp"
#include "load/request_pool.hpp"
#include "load/topic.hpp"

namespace weir::load {
namespace {

/// A schedule that the broker cannot keep would otherwise queue requests without bound.
constexpr int64_t max_unanswered = 10'000'000;

class Latencies {
 public:
  Latencies() {
    hdr_histogram* made = nullptr;
    WEIR_ASSERT(hdr_init(1, longest.count(), 3, &made) == 0);
    histogram_.reset(made);
  }

  void add(Duration latency) {
    hdr_record_value(histogram_.get(), std::min(latency, longest).count());
  }

  [[nodiscard]] Latency summary() const { return {at(50), at(99), at(99.9), at(100)}; }

 private:
  static constexpr Duration longest = std::chrono::hours(1);

  [[nodiscard]] Duration at(double percentile) const {
    return Duration(hdr_value_at_percentile(histogram_.get(), percentile));
  }

  std::unique_ptr<hdr_histogram, decltype(&hdr_close)> histogram_{nullptr, hdr_close};
};

class Producer {
 public:
  /// Adds what is acknowledged to `end_offsets`.
  Producer(const ProduceLoad& load, RequestPool& pool, std::vector<Connection> connections,
           std::vector<int64_t>& end_offsets)
      : load_(load),
        pool_(pool),
        connections_(std::move(connections)),
        unanswered_(connections_.size()),
        end_offsets_(end_offsets),
        next_offsets_(end_offsets) {}

  Result<Measurement> run() {
    start_ = now();
    while (true) {
      WEIR_LET(next_due, load_.records_per_second ? send_on_schedule() : fill_pipelines());
      if (!next_due && measured_.requests == sent_) break;
      WEIR_TRY(Connection::exchange(connections_, next_due));
      const Instant arrival = now();
      for (size_t lane = 0; lane < connections_.size(); ++lane) {
        while (const auto response = connections_[lane].take_response()) {
          WEIR_TRY(acknowledge(lane, *response, arrival));
        }
      }
    }
    measured_.elapsed = now() - start_;
    measured_.latency = latencies_.summary();
    return measured_;
  }

 private:
  struct Sent {
    const EncodedRequest* request;
    Instant due;
  };

  [[nodiscard]] bool has_more(Instant due) const {
    return due - start_ < load_.duration && sent_ * load_.records_per_request < load_.max_records;
  }

  Status send(size_t lane, Instant due) {
    if (load_.is_conditional) WEIR_TRY(pool_.aim(sent_, next_offsets_));
    const EncodedRequest& request = pool_.at(sent_++);
    unanswered_[lane].push_back({&request, due});
    return connections_[lane].send(pool_.frame_of(request));
  }

  Result<std::optional<Instant>> fill_pipelines() {
    for (size_t lane = 0; lane < connections_.size(); ++lane) {
      while (unanswered_[lane].size() < load_.in_flight) {
        const Instant due = now();
        if (!has_more(due)) return std::nullopt;
        WEIR_TRY(send(lane, due));
      }
    }
    return std::nullopt;
  }

  /// Returns when the next request is due, if there is one.
  Result<std::optional<Instant>> send_on_schedule() {
    const std::chrono::duration<double> interval(load_.records_per_request /
                                                 *load_.records_per_second);
    for (const Instant entered = now(); sent_ - measured_.requests < max_unanswered;) {
      const Instant due = start_ + std::chrono::duration_cast<Duration>(interval * sent_);
      if (!has_more(due)) return std::nullopt;
      if (due > entered) return due;
      WEIR_TRY(send(sent_ % connections_.size(), due));
    }
    return fail(ErrorCode::limit_exceeded, "the broker is {} requests behind; lower the rate",
                max_unanswered);
  }

  Status acknowledge(size_t lane, ByteView frame, Instant arrival) {
    WEIR_LET(response, decode_response<kafka_wire::ProduceResponse>(frame));
    std::deque<Sent>& unanswered = unanswered_[lane];
    if (unanswered.empty() || response.responses.size() != 1 ||
        response.responses[0].partition_responses.size() != unanswered[0].request->parts.size()) {
      return fail(ErrorCode::io, "the broker's response does not match the request");
    }
    for (const auto& partition : response.responses[0].partition_responses) {
      WEIR_TRY(check(partition.error_code, "store a batch", partition.error_message));
    }
    const auto [request, due] = unanswered.front();
    unanswered.pop_front();
    for (const auto& part : request->parts) end_offsets_[part.partition] += part.records;
    latencies_.add(arrival - due);
    measured_.records += load_.records_per_request;
    measured_.bytes += request->batch_bytes;
    ++measured_.requests;
    return {};
  }

  const ProduceLoad& load_;
  RequestPool& pool_;
  std::vector<Connection> connections_;
  /// By connection, oldest first.
  std::vector<std::deque<Sent>> unanswered_;
  std::vector<int64_t>& end_offsets_;
  /// Where the partitions will end once all that is sent is stored. For a conditional load only.
  std::vector<int64_t> next_offsets_;
  Instant start_;
  int64_t sent_ = 0;
  Latencies latencies_;
  Measurement measured_;
};

}  // namespace

Result<Measurement> produce(const Target& target, const ProduceLoad& load) {
  if (load.is_conditional && (target.connections != 1 || load.records_per_second)) {
    return fail(
        ErrorCode::invalid_argument,
        "--conditional keeps its requests in order, so it takes one connection and no --rate");
  }
  // The kernel may otherwise wake a thread 50 microseconds late, which would count as latency.
  prctl(PR_SET_TIMERSLACK, 1);
  WEIR_LET(topic, Topic::open(target.broker, target.stream, load.partitions));
  WEIR_LET(pool, RequestPool::encode(target.stream, load));
  WEIR_LET(expected, topic.end_offsets());
  WEIR_LET(connections, open_connections(target.broker, target.connections));
  WEIR_LET(measured, Producer(load, pool, std::move(connections), expected).run());
  WEIR_LET(actual, topic.end_offsets());
  for (size_t partition = 0; partition < actual.size(); ++partition) {
    measured.end_offsets += actual[partition];
    if (actual[partition] == expected[partition]) continue;
    return fail(ErrorCode::damaged,
                "partition {} ends at offset {}, but acknowledgements put its end at {}; unless "
                "another producer wrote to it, the broker lost or doubled records",
                partition, actual[partition], expected[partition]);
  }
  return measured;
}

}  // namespace weir::load
