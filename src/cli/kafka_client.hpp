#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/discovery.hpp"
#include "cli/owned.hpp"

namespace weir::cli {

using KafkaHandle = Owned<rd_kafka_t, rd_kafka_destroy>;
using KafkaProperties = std::vector<std::pair<std::string, std::string>>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;
/// By partition.
using Offsets = std::map<int32_t, int64_t>;

/// `prepare` sets callbacks.
[[nodiscard]] Result<KafkaHandle> open_kafka(rd_kafka_type_t type, const ServerDescription& server,
                                             KafkaProperties properties,
                                             const std::function<void(rd_kafka_conf_t*)>& prepare);

[[nodiscard]] PartitionList list_of(const std::string& stream, const Offsets& offsets);
[[nodiscard]] Offsets offsets_in(const rd_kafka_topic_partition_list_t& list);

/// One librdkafka producer or consumer, for one stream.
class KafkaClient {
 public:
  using Properties = KafkaProperties;

  static constexpr int request_timeout_ms = 10'000;

  [[nodiscard]] static Result<KafkaClient> open(
      rd_kafka_type_t type, const ServerDescription& server, const std::string& stream,
      Properties properties, const std::function<void(rd_kafka_conf_t*)>& prepare);

  [[nodiscard]] rd_kafka_t* handle() const { return handle_.get(); }
  [[nodiscard]] rd_kafka_topic_t* topic() const { return topic_.get(); }
  [[nodiscard]] std::string stream() const { return rd_kafka_topic_name(topic()); }

  /// Turns the code of a call that read the stream into an outcome.
  [[nodiscard]] Status check_read(rd_kafka_resp_err_t code) const;

  /// The stream's partitions, or just `only` if the stream has it. A producer creates the stream.
  [[nodiscard]] Result<std::vector<int32_t>> partitions(std::optional<int32_t> only,
                                                        int timeout_ms = request_timeout_ms) const;

 private:
  net::Address broker_;
  KafkaHandle handle_;
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
};

}  // namespace weir::cli
