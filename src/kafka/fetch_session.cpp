#include "kafka/fetch_session.hpp"

#include <limits>

#include "kafka/exchange.hpp"

namespace weir::kafka {

using kafka_wire::FetchRequest;
using kafka_wire::Uuid;

namespace {
constexpr int32_t max_number = std::numeric_limits<int32_t>::max();
}

Code FetchSession::accept(const FetchRequest& request, bool uses_topic_ids) {
  if (request.session_id != id_) return Code::fetch_session_id_not_found;
  if (request.session_epoch != next_epoch_) return Code::invalid_fetch_session_epoch;
  if (uses_topic_ids != uses_topic_ids_) return Code::fetch_session_topic_id_error;
  next_epoch_ = next_epoch_ % max_number + 1;
  return Code::none;
}

void FetchSession::update(const FetchRequest& request) {
  for (const auto& topic : request.topics) {
    if (topic.partitions.empty()) continue;
    const size_t place = add_topic(topic.topic, topic.topic_id);
    for (const auto& wanted : topic.partitions) {
      Partition& partition = add_partition(place, wanted.partition);
      partition.leader_epoch = wanted.current_leader_epoch;
      partition.offset = Offset(wanted.fetch_offset);
      partition.max_bytes = std::max(wanted.partition_max_bytes, 0);
    }
  }
  if (!request.forgotten_topics_data.empty()) forget(request.forgotten_topics_data);
}

void FetchSession::find_topics(const streams::Streams& streams, const Caller& caller) {
  for (Named& named : topics_) named.topic = Topic::find(streams, caller, named.name, named.id);
}

bool FetchSession::keep(Broker& broker) {
  const size_t elements = topics_.size() + partitions_.size();
  const size_t bytes = (1 + elements) * Exchange::element_cost_bytes + 2 * name_bytes_;
  if (bytes != charge_.of_share.bytes()) {
    charge_ = {};
    auto reserved = broker.session_memory.try_reserve(bytes);
    if (!reserved || elements > Exchange::max_elements) return false;
    charge_ = {std::move(*reserved), broker.streams.memory().overdraw(bytes)};
  }
  if (id_ == 0) id_ = static_cast<int32_t>(broker.streams.runtime().random() % max_number) + 1;
  return true;
}

size_t FetchSession::add_topic(ByteView name, Uuid id) {
  const auto [entry, is_new] =
      topic_places_.try_emplace(TopicKey(name, id.high, id.low), topics_.size());
  if (is_new) {
    topics_.emplace_back(Bytes(name), id);
    name_bytes_ += name.size();
  }
  return entry->second;
}

FetchSession::Partition& FetchSession::add_partition(size_t topic, int32_t index) {
  const auto [entry, is_new] = partition_places_.try_emplace({topic, index}, partitions_.size());
  if (is_new) partitions_.emplace_back(topic, index);
  return partitions_[entry->second];
}

void FetchSession::forget(const std::vector<FetchRequest::ForgottenTopic>& forgotten) {
  for (const auto& topic : forgotten) {
    const auto place =
        topic_places_.find(TopicKey(topic.topic, topic.topic_id.high, topic.topic_id.low));
    if (place == topic_places_.end()) continue;
    for (const int32_t index : topic.partitions) partition_places_.erase({place->second, index});
  }
  const auto remaining = std::exchange(partition_places_, {});
  const auto topics = std::exchange(topics_, {});
  topic_places_ = {};
  name_bytes_ = 0;
  for (Partition partition : std::exchange(partitions_, {})) {
    if (!remaining.contains({partition.topic, partition.index})) continue;
    partition.topic = add_topic(topics[partition.topic].name, topics[partition.topic].id);
    add_partition(partition.topic, partition.index) = partition;
  }
}

}  // namespace weir::kafka
