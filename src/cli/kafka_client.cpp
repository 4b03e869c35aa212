#include "cli/kafka_client.hpp"

#include <array>
#include <numeric>

namespace weir::cli {
namespace {

std::unexpected<Error> invalid_name(std::string_view stream) {
  return fail(
      ErrorCode::invalid_stream_name,
      "'{}' cannot name a stream; use 1 to 249 letters, digits, dots, dashes and underscores",
      stream);
}

}  // namespace

Result<KafkaClient> KafkaClient::open(rd_kafka_type_t type, const ServerDescription& server,
                                      const std::string& stream, Properties properties,
                                      const std::function<void(rd_kafka_conf_t*)>& prepare) {
  if (stream.empty()) return invalid_name(stream);
  properties.insert(properties.end(), {{"bootstrap.servers", server.kafka.to_string()},
                                       {"client.id", "weir"},
                                       {"log_level", "0"},
                                       {"reconnect.backoff.max.ms", "1000"},
                                       {"socket.nagle.disable", "true"}});
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> configuration(rd_kafka_conf_new());
  std::array<char, 512> reason{};
  for (const auto& [name, value] : properties) {
    if (rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(), reason.data(),
                          reason.size()) != RD_KAFKA_CONF_OK) {
      return fail(ErrorCode::invalid_argument, "{}; see --help", reason.data());
    }
  }
  prepare(configuration.get());

  KafkaClient client;
  client.broker_ = server.kafka;
  client.handle_.reset(rd_kafka_new(type, configuration.get(), reason.data(), reason.size()));
  if (!client.handle_) return fail(ErrorCode::invalid_argument, "{}; see --help", reason.data());
  // The handle now owns it.
  std::ignore = configuration.release();
  client.topic_.reset(rd_kafka_topic_new(client.handle(), stream.c_str(), nullptr));
  if (!client.topic_) return invalid_name(stream);
  return client;
}

Result<std::vector<int32_t>> KafkaClient::partitions(std::optional<int32_t> only,
                                                     int timeout_ms) const {
  const std::string_view stream = rd_kafka_topic_name(topic());
  const rd_kafka_metadata_t* answer = nullptr;
  if (const auto code = rd_kafka_metadata(handle(), 0, topic(), &answer, timeout_ms)) {
    return fail(ErrorCode::unavailable,
                "cannot reach the Kafka address {} that the server gave: {}; check the server's "
                "--advertise",
                broker_.to_string(), rd_kafka_err2str(code));
  }
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  const auto code = answer->topic_cnt == 1 ? answer->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG;
  if (code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) return invalid_name(stream);
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    return fail(ErrorCode::unknown_stream,
                "there is no stream '{}'; \\d in `weir sql` lists those that exist", stream);
  }
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
    return fail(ErrorCode::unavailable, "cannot open stream '{}': {}; see the server's log", stream,
                rd_kafka_err2str(code));
  }
  std::vector<int32_t> all(answer->topics->partition_cnt);
  std::iota(all.begin(), all.end(), 0);
  if (!only) return all;
  if (*only < std::ssize(all)) return std::vector{*only};
  return fail(ErrorCode::unknown_partition, "stream '{}' has no partition {}; choose from 0 to {}",
              stream, *only, all.size() - 1);
}

}  // namespace weir::cli
