#include "groups/consumer_protocol.hpp"

#include <algorithm>
#include <ranges>

#include "kafka_wire/reader.hpp"
#include "kafka_wire/writer.hpp"

namespace weir::groups {

namespace {

using kafka_wire::Reader;
using kafka_wire::Writer;

constexpr size_t max_elements = 250'000;

struct TopicPartitions {
  ByteView name;
  std::vector<int32_t> indexes;

  void read(Reader& reader) {
    reader.value(name);
    reader.value(indexes);
  }
  void write(Writer& writer) const {
    writer.value(name);
    writer.value(indexes);
  }
};

/// Every version of a subscription, and of an assignment, begins with a list and the user's data.
template <typename Element>
struct Beginning {
  explicit Beginning(ByteView bytes) : reader(bytes, 0, false, max_elements) {
    reader.value(version);
    reader.value(list);
  }
  [[nodiscard]] size_t skip_user_data() {
    int32_t length = 0;
    reader.value(length);
    const auto size = static_cast<size_t>(std::max(length, 0));
    if (!reader.ok()) return 0;
    reader =
        Reader(reader.rest().substr(std::min(size, reader.rest().size())), 0, false, max_elements);
    return size;
  }

  Reader reader;
  int16_t version = 0;
  std::vector<Element> list;
};

Partitions resolve(const ConsumerProtocol& protocol, const std::vector<TopicPartitions>& topics) {
  std::set<StreamPartition> partitions;
  for (const auto& [name, indexes] : topics) {
    const StreamHandle stream = protocol.directory.find(protocol.tenant, name);
    for (const int32_t index : indexes) {
      if (stream && stream->segment_of(PartitionId(index))) {
        partitions.emplace(stream->id, PartitionId(index));
      }
    }
  }
  return {partitions.begin(), partitions.end()};
}

}  // namespace

std::optional<TopicNames> subscribed_topics(ByteView metadata) {
  const Beginning<ByteView> subscription(metadata);
  if (!subscription.reader.ok()) return std::nullopt;
  return TopicNames(subscription.list.begin(), subscription.list.end());
}

std::optional<Partitions> ConsumerProtocol::read_owned(ByteView metadata) const {
  Beginning<ByteView> subscription(metadata);
  std::vector<TopicPartitions> owned;
  if (subscription.version >= 1) {
    std::ignore = subscription.skip_user_data();
    subscription.reader.value(owned);
  }
  if (!subscription.reader.ok()) return std::nullopt;
  return resolve(*this, owned);
}

std::optional<ConsumerAssignment> ConsumerProtocol::read_assignment(ByteView assignment) const {
  if (assignment.empty()) return ConsumerAssignment();
  Beginning<TopicPartitions> beginning(assignment);
  const bool has_user_data = beginning.skip_user_data() > 0;
  if (!beginning.reader.ok()) return std::nullopt;
  return ConsumerAssignment{resolve(*this, beginning.list), has_user_data};
}

Bytes ConsumerProtocol::write_assignment(const Partitions& partitions) const {
  std::vector<StreamHandle> streams;
  std::vector<TopicPartitions> topics;
  for (const auto& [id, partition] : partitions) {
    if (streams.empty() || streams.back()->id != id) {
      StreamHandle stream = directory.find(tenant, id);
      if (!stream) continue;
      topics.emplace_back(stream->name);
      streams.push_back(std::move(stream));
    }
    topics.back().indexes.push_back(partition.value);
  }
  constexpr int16_t version = 0;
  constexpr int32_t no_user_data = -1;
  Writer writer;
  writer.value(version);
  writer.value(topics);
  writer.value(no_user_data);
  return writer.flatten();
}

}  // namespace weir::groups
