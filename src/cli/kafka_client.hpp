#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cli/discovery.hpp"
#include "cli/owned.hpp"

namespace weir::cli {

/// One librdkafka producer or consumer, for one stream.
class KafkaClient {
 public:
  using Properties = std::vector<std::pair<std::string, std::string>>;

  static constexpr int request_timeout_ms = 10'000;

  /// `prepare` sets callbacks.
  [[nodiscard]] static Result<KafkaClient> open(
      rd_kafka_type_t type, const ServerDescription& server, const std::string& stream,
      Properties properties, const std::function<void(rd_kafka_conf_t*)>& prepare);

  [[nodiscard]] rd_kafka_t* handle() const { return handle_.get(); }
  [[nodiscard]] rd_kafka_topic_t* topic() const { return topic_.get(); }

  /// The stream's partitions, or just `only` if the stream has it. A producer creates the stream.
  [[nodiscard]] Result<std::vector<int32_t>> partitions(std::optional<int32_t> only,
                                                        int timeout_ms = request_timeout_ms) const;

 private:
  net::Address broker_;
  Owned<rd_kafka_t, rd_kafka_destroy> handle_;
  Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
};

}  // namespace weir::cli
