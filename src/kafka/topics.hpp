#pragma once

#include "kafka_wire/types.hpp"
#include "streams/streams.hpp"

/// How requests name streams and partitions.
namespace weir::kafka {

/// The cluster's id followed by the stream's, so a recreated topic has a new one.
[[nodiscard]] kafka_wire::Uuid topic_id(const streams::Streams& streams, StreamId stream);

/// A topic that a request named, and what became of looking it up.
struct Topic {
  streams::StreamHandle stream;
  /// What to answer for its partitions if there is no stream.
  kafka_wire::Code missing = kafka_wire::Code::unknown_topic_or_partition;

  /// Looks it up by `id` unless that is zero, as it is in versions that have only names.
  [[nodiscard]] static Topic find(const streams::Streams& streams, const Caller& caller,
                                  ByteView name, kafka_wire::Uuid id = {});

  /// Whether the partition exists, in the leader epoch that the client knows if it gives one.
  [[nodiscard]] kafka_wire::Code check(int32_t partition, int32_t leader_epoch = -1) const;
  /// For a partition that exists.
  [[nodiscard]] streams::PartitionRef at(int32_t partition) const {
    return {stream.get(), PartitionId(partition)};
  }
};

}  // namespace weir::kafka
