#pragma once

#include <set>

#include "groups/directory.hpp"

/// The bytes that consumers pass through a classic group.
namespace weir::groups {

/// The protocol type of consumers. Other types, such as Connect's, have metadata of their own.
constexpr ByteView consumer_protocol_type = "consumer";

using TopicNames = std::set<std::string, std::less<>>;

/// The topics that a consumer's join metadata subscribes to, or nothing if it is malformed.
[[nodiscard]] std::optional<TopicNames> subscribed_topics(ByteView metadata);

struct ConsumerAssignment {
  Partitions partitions;
  /// It comes from an assignor that the server cannot stand in for, such as Kafka Streams'.
  bool has_user_data = false;
};

/// Reads and writes partitions for one tenant, leaving out those that do not exist. Reading yields
/// nothing if the bytes are malformed.
struct ConsumerProtocol {
  const Directory& directory;
  TenantId tenant;

  /// What join metadata says that the consumer is still reading.
  [[nodiscard]] std::optional<Partitions> read_owned(ByteView metadata) const;
  [[nodiscard]] std::optional<ConsumerAssignment> read_assignment(ByteView assignment) const;
  [[nodiscard]] Bytes write_assignment(const Partitions& partitions) const;
};

}  // namespace weir::groups
