#pragma once

#include <optional>
#include <string>

#include "base/runtime.hpp"
#include "load/workload.hpp"
#include "net/address.hpp"

/// A load generator for any one broker of the Kafka protocol. It runs on the calling thread and
/// encodes its requests beforehand, so as to leave the machine to the broker.
namespace weir::load {

struct Target {
  net::Address broker;
  std::string stream = "bench";
  size_t connections = 1;
};

struct ProduceLoad {
  WorkloadOptions workload;
  int32_t partitions = 1;
  /// Spread evenly over the partitions.
  int32_t records_per_request = 2'400;
  /// The requests that each connection keeps unanswered, unless there is a rate.
  size_t in_flight = 5;
  /// If set, requests are due on a fixed schedule whatever the broker does, and their latency
  /// counts from when they were due.
  std::optional<double> records_per_second;
  /// Whether each batch names the offset that it must get. It needs one connection and no rate.
  bool is_conditional = false;
  /// Sending ends after this long, or with the request that reaches `max_records`.
  Duration duration = Duration::max();
  int64_t max_records = INT64_MAX;
};

struct ConsumeLoad {
  /// Otherwise from the start, up to the end that the stream had then.
  bool at_tail = false;
  /// How long to follow the tail, or to go on reading the stream over from its start.
  std::optional<Duration> duration;
};

struct Latency {
  Duration median;
  Duration p99;
  Duration p999;
  Duration longest;
};

struct Measurement {
  int64_t records = 0;
  /// Of record batches, their headers included.
  int64_t bytes = 0;
  int64_t requests = 0;
  Duration elapsed{};
  /// The sum of the partitions' end offsets afterwards.
  int64_t end_offsets = 0;
  /// Of acknowledgements.
  std::optional<Latency> latency;
};

/// Fails at any refusal, and unless each partition grew by exactly what was acknowledged.
[[nodiscard]] Result<Measurement> produce(const Target& target, const ProduceLoad& load);

/// Fails at any refusal, wrong checksum or gap in offsets.
[[nodiscard]] Result<Measurement> consume(const Target& target, const ConsumeLoad& load);

}  // namespace weir::load
