#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "kafka/broker.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/fetch.hpp"

namespace weir::kafka {

/// The partitions that a consumer is fetching. Kept between requests, it lets each request and
/// response list only what has changed (KIP-227). A connection keeps one at most.
class FetchSession {
 public:
  struct Named {
    Bytes name;
    kafka_wire::Uuid id;
    Topic topic;
  };
  struct Partition {
    /// An index into `topics()`.
    size_t topic = 0;
    int32_t index = 0;
    int32_t leader_epoch = -1;
    Offset offset;
    size_t max_bytes = 0;
    /// What the consumer was last told that the partition holds.
    std::optional<streams::OffsetRange> reported;
    Offset reported_stable;
  };

  explicit FetchSession(bool uses_topic_ids) : uses_topic_ids_(uses_topic_ids) {}

  /// Whether this request is the session's next. If so, the one after it is expected.
  [[nodiscard]] kafka_wire::Code accept(const kafka_wire::FetchRequest& request,
                                        bool uses_topic_ids);
  /// Adds, changes and forgets partitions as the request says.
  void update(const kafka_wire::FetchRequest& request);
  void find_topics(const streams::Streams& streams, const Caller& caller);
  /// Reserves memory to keep the session and gives it an id, or returns false.
  [[nodiscard]] bool keep(Broker& broker);

  /// Zero unless the session is kept.
  [[nodiscard]] int32_t id() const { return id_; }
  [[nodiscard]] const std::vector<Named>& topics() const { return topics_; }
  [[nodiscard]] size_t size() const { return partitions_.size(); }
  /// The partitions in the order in which a response's bytes are to be spent.
  [[nodiscard]] Partition& operator[](size_t turn) { return partitions_[(first_ + turn) % size()]; }
  /// Sends the first `turns` partitions to the back, so that busy ones cannot starve the rest.
  void rotate(size_t turns) { first_ += turns; }

 private:
  using TopicKey = std::tuple<Bytes, uint64_t, uint64_t>;

  size_t add_topic(ByteView name, kafka_wire::Uuid id);
  Partition& add_partition(size_t topic, int32_t index);
  void forget(const std::vector<kafka_wire::FetchRequest::ForgottenTopic>& forgotten);

  bool uses_topic_ids_;
  int32_t id_ = 0;
  int32_t next_epoch_ = 1;
  std::vector<Named> topics_;
  std::vector<Partition> partitions_;
  absl::flat_hash_map<TopicKey, size_t> topic_places_;
  absl::flat_hash_map<std::pair<size_t, int32_t>, size_t> partition_places_;
  size_t first_ = 0;
  size_t name_bytes_ = 0;
  ConnectionMemory::Charge charge_;
};

}  // namespace weir::kafka
