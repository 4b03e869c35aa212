#include "kafka/topics.hpp"

#include "kafka/offsets_topic.hpp"

namespace weir::kafka {

using kafka_wire::Code;
using kafka_wire::Uuid;

Uuid topic_id(const streams::Streams& streams, StreamId stream) {
  return {streams.cluster_id(), stream.value};
}

Topic find_described_topic(const streams::Streams& streams, const Caller& caller, ByteView name,
                           Uuid id) {
  if (id == Uuid()) return {streams::find_topic(streams, caller, name)};
  const bool is_ours = id.high == streams.cluster_id();
  return {is_ours ? streams::find_topic(streams, caller, StreamId(id.low)) : nullptr,
          Code::unknown_topic_id};
}

Topic Topic::find(const streams::Streams& streams, const Caller& caller, ByteView name, Uuid id) {
  Topic topic = find_described_topic(streams, caller, name, id);
  if (topic.stream && topic.stream->tenant != caller.tenant)
    return {nullptr, kafka_wire::Code::topic_authorization_failed};
  return topic;
}

Code Topic::check(int32_t partition, int32_t leader_epoch) const {
  if (!stream) return missing;
  const catalog::Segment* segment = stream->segment_of(PartitionId(partition));
  if (segment == nullptr) return Code::unknown_topic_or_partition;
  if (leader_epoch < 0 || leader_epoch == segment->leader_epoch.value) return Code::none;
  return leader_epoch < segment->leader_epoch.value ? Code::fenced_leader_epoch
                                                    : Code::unknown_leader_epoch;
}

}  // namespace weir::kafka
