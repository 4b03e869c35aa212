#include "cli/kafka_client.hpp"

#include "catalog/catalog.hpp"

#include <array>
#include <numeric>
#include <span>

namespace weir::cli {
namespace {

std::unexpected<Error> invalid_name(std::string_view stream) {
  return fail(
      ErrorCode::invalid_stream_name,
      "'{}' cannot name a stream; use 1 to 249 letters, digits, dots, dashes and underscores",
      stream);
}

}  // namespace

Result<KafkaHandle> open_kafka(rd_kafka_type_t type, const ServerDescription& server,
                               KafkaProperties properties,
                               const std::function<void(rd_kafka_conf_t*)>& prepare) {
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
  if (prepare) prepare(configuration.get());
  KafkaHandle handle(rd_kafka_new(type, configuration.get(), reason.data(), reason.size()));
  if (!handle) return fail(ErrorCode::invalid_argument, "{}; see --help", reason.data());
  // The handle now owns it.
  std::ignore = configuration.release();
  return handle;
}

PartitionList list_of(const std::string& stream, const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), stream.c_str(), partition)->offset = offset;
  }
  return list;
}

Offsets offsets_in(const rd_kafka_topic_partition_list_t& list) {
  Offsets offsets;
  for (const auto& entry : std::span(list.elems, list.cnt)) offsets[entry.partition] = entry.offset;
  return offsets;
}

Result<KafkaClient> KafkaClient::open(rd_kafka_type_t type, const ServerDescription& server,
                                      const std::string& stream, Properties properties,
                                      const std::function<void(rd_kafka_conf_t*)>& prepare) {
  if (stream.empty()) return invalid_name(stream);
  WEIR_LET(handle, open_kafka(type, server, std::move(properties), prepare));
  KafkaClient client;
  client.broker_ = server.kafka;
  client.handle_ = std::move(handle);
  client.topic_.reset(rd_kafka_topic_new(client.handle(), stream.c_str(), nullptr));
  if (!client.topic_) return invalid_name(stream);
  return client;
}

Status KafkaClient::check_read(rd_kafka_resp_err_t code) const {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  return fail(ErrorCode::io, "cannot read '{}': {}; see the server's log", stream(),
              rd_kafka_err2str(code));
}

Result<std::vector<int32_t>> KafkaClient::partitions(std::optional<int32_t> only,
                                                     int timeout_ms) const {
  const std::string stream = this->stream();
  const rd_kafka_metadata_t* answer = nullptr;
  if (const auto code = rd_kafka_metadata(handle(), 0, topic(), &answer, timeout_ms)) {
    return fail(ErrorCode::unavailable,
                "cannot reach the Kafka address {} that the server gave: {}; check the server's "
                "--advertise",
                broker_.to_string(), rd_kafka_err2str(code));
  }
  const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  const auto code = answer->topic_cnt == 1 ? answer->topics->err : RD_KAFKA_RESP_ERR__BAD_MSG;
  if (code == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION) {
    if (!catalog::check_stream_name(stream)) return invalid_name(stream);
    return fail(ErrorCode::invalid_stream_name,
                "'{}' is a table, or has a name that no stream may take; `weir sql` reads and "
                "writes tables",
                stream);
  }
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    return fail(ErrorCode::unknown_stream,
                "there is no stream '{}'; `weir stream list` shows those that exist", stream);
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
