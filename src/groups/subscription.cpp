#include "groups/subscription.hpp"

#include <vector>

#include "kafka_wire/reader.hpp"

namespace weir::groups {

std::optional<TopicNames> subscribed_topics(ByteView metadata) {
  constexpr size_t max_topics = 250'000;
  // Every version of the subscription begins with these two fields.
  kafka_wire::Reader reader(metadata, 0, false, max_topics);
  int16_t version = 0;
  std::vector<ByteView> topics;
  reader.value(version);
  reader.value(topics);
  if (!reader.ok()) return std::nullopt;
  return TopicNames(topics.begin(), topics.end());
}

}  // namespace weir::groups
