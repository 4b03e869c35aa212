#include "kafka/configs.hpp"

namespace weir::kafka {

using enum Config::Type;

std::vector<Config> topic_configs(const streams::Options& options) {
  return {
      {"cleanup.policy", "delete", list},
      {"compression.type", "producer", string},
      {"flush.messages", "1", int64},
      {"max.message.bytes", std::to_string(options.limits.max_batch_bytes), int32},
      {"message.timestamp.type", "CreateTime", string},
      {"min.insync.replicas", "1", int32},
      {"retention.bytes", "-1", int64},
      {"retention.ms", "-1", int64},
      {"unclean.leader.election.enable", "false", boolean},
  };
}

std::vector<Config> broker_configs(const streams::Options& options) {
  return {
      {"auto.create.topics.enable", "true", boolean},
      {"default.replication.factor", "1", int32},
      {"delete.topic.enable", "true", boolean},
      {"log.retention.bytes", "-1", int64},
      {"log.retention.ms", "-1", int64},
      {"message.max.bytes", std::to_string(options.limits.max_batch_bytes), int32},
      {"num.partitions", std::to_string(options.default_partitions), int32},
      {"socket.request.max.bytes", std::to_string(options.limits.max_request_bytes), int32},
  };
}

}  // namespace weir::kafka
