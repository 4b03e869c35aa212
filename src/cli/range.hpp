#pragma once

#include "cli/commands.hpp"
#include "cli/kafka_client.hpp"

namespace weir::cli {

using Message = Owned<rd_kafka_message_t, rd_kafka_message_destroy>;

/// For a consumer of committed records that joins no group, and is told where partitions end.
/// Properties that are added after these replace them.
[[nodiscard]] KafkaProperties reader_properties(const ServerDescription& server);

/// What lies between a position and the end, in some partitions of a stream.
struct Range {
  Offsets starts;
  /// For a reader of committed records, a partition ends at its first open transaction.
  Offsets ends;
};

/// Looks `from` and `to` up in every partition, or in `only`. A position outside a partition gives
/// its nearer end. The consumer must have `reader_properties`, and nothing assigned.
[[nodiscard]] Result<Range> find_range(const KafkaClient& consumer, std::optional<int32_t> only,
                                       StartPosition from, std::optional<StartPosition> to = {});

}  // namespace weir::cli
