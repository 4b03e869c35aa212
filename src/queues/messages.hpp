#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "groups/messages.hpp"
#include "streams/streams.hpp"

/// What the members of a share group ask for, and what they hear back. The protocol is Kafka's own,
/// so refusals are Kafka's codes.
namespace weir::queues {

using catalog::Milliseconds;
using groups::GroupKey;
using kafka_wire::Code;
using streams::OffsetRange;
using streams::PartitionKey;

struct Refusal {
  Code code = Code::none;
  /// A literal.
  std::string_view reason;
};

/// The numbers are Kafka's.
enum class Verdict : int8_t { gap = 0, accept = 1, release = 2, reject = 3, renew = 4 };

struct Acknowledgement {
  OffsetRange offsets;
  Verdict verdict = Verdict::accept;
};

struct Acquired {
  OffsetRange offsets;
  int16_t delivery_count = 0;

  friend bool operator==(const Acquired&, const Acquired&) = default;
};

/// What only a fetch asks. With no room for records, it just keeps the session up to date.
struct Demand {
  /// From `Service::connect`. The session ends with it.
  const void* connection = nullptr;
  Milliseconds max_wait{0};
  size_t min_bytes = 0;
  size_t max_bytes = 0;
  int32_t max_records = 0;
  /// See `Claim`.
  bool is_strict = false;
  std::vector<PartitionKey> added;
  std::vector<PartitionKey> forgotten;
};

/// One request of a member's share session.
struct Request {
  static constexpr int32_t opening_epoch = 0;
  static constexpr int32_t closing_epoch = -1;

  GroupKey group;
  std::string member;
  int32_t epoch = opening_epoch;
  /// Each partition's are in order of their offsets.
  std::map<PartitionKey, std::vector<Acknowledgement>> acknowledgements;
  std::optional<Demand> demand;
};

/// What a fetch got from one partition.
struct Delivery {
  std::optional<Error> failure;
  std::vector<Acquired> acquired;
  /// The batches that hold the acquired records, and perhaps others too.
  std::vector<ByteView> batches;
  std::vector<Pin> pins;
};

struct Reply {
  /// Of the whole request, which then had no effect.
  Refusal refusal;
  Milliseconds lock_duration{0};
  /// For each partition that was acknowledged.
  std::map<PartitionKey, Refusal> acknowledged;
  /// Whether the acknowledgements that were not refused are durable.
  Status stored;
  std::map<PartitionKey, Delivery> deliveries;
};

/// How far a share group is in one partition.
struct Progress {
  std::string group;
  streams::StreamHandle stream;
  PartitionId partition;
  /// The group is done with every record below this.
  Offset start;
  Offset end;
  /// The offsets from `start` to `end` that it is not done with.
  int64_t lag = 0;
};

}  // namespace weir::queues
