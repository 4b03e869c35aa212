#pragma once

#include "queues/deliveries.hpp"
#include "streams/state_log.hpp"

/// What queues store. docs/queues.md describes the bytes.
namespace weir::queues {

struct QueueKey {
  GroupKey group;
  PartitionKey partition;

  void fields(this auto& self, auto& visit) { visit(self.group, self.partition); }
  friend auto operator<=>(const QueueKey&, const QueueKey&) = default;
};

struct Record {
  QueueKey key;
  /// With no value, it erases the queue.
  std::optional<StoredDeliveries> value;
  /// See `Queue`.
  PartitionId first_added = PartitionId::max();
};

[[nodiscard]] streams::StateChange encode_record(const Record& record);
[[nodiscard]] Result<Record> decode_record(ByteView key, std::optional<ByteView> value);

}  // namespace weir::queues
