#include "cli/share_offsets.hpp"

#include "cli/admin.hpp"
#include "kafka_wire/alter_share_group_offsets.hpp"
#include "kafka_wire/delete_share_group_offsets.hpp"
#include "load/connection.hpp"

namespace weir::cli {
namespace {

constexpr int16_t version = 0;

Status check_part(std::string_view action, const auto& part) {
  return check(action, std::to_underlying(part.error_code), part.error_message.value_or(""));
}

/// Fails with the error of the whole call, or the first that `check_topic` finds.
template <typename Request>
Status call(const net::Address& server, std::string_view action, const Request& request,
            auto check_topic) {
  WEIR_LET(connection, load::Connection::open(server));
  kafka_wire::Writer writer;
  kafka_wire::write_request(writer, request, version, 0, "weir");
  const Bytes frame = writer.flatten();
  WEIR_TRY(connection.send({frame}));
  std::optional<ByteView> answer;
  while (!(answer = connection.take_response())) {
    WEIR_TRY(load::Connection::exchange({&connection, 1}));
  }
  typename Request::Response response;
  if (!kafka_wire::read_response(*answer, version, response)) {
    return check(action, RD_KAFKA_RESP_ERR__BAD_MSG);
  }
  WEIR_TRY(check_part(action, response));
  for (const auto& topic : response.responses) WEIR_TRY(check_topic(topic));
  return {};
}

}  // namespace

Status alter_share_offsets(const net::Address& server, std::string_view action,
                           const std::string& group,
                           const std::map<std::string, Offsets>& by_stream) {
  kafka_wire::AlterShareGroupOffsetsRequest request{.group_id = group};
  for (const auto& [stream, offsets] : by_stream) {
    request.topics.push_back({.topic_name = stream});
    for (const auto& [partition, offset] : offsets) {
      request.topics.back().partitions.push_back(
          {.partition_index = partition, .start_offset = offset});
    }
  }
  return call(server, action, request, [&](const auto& topic) -> Status {
    for (const auto& partition : topic.partitions) WEIR_TRY(check_part(action, partition));
    return {};
  });
}

Status delete_share_offsets(const net::Address& server, std::string_view action,
                            const std::string& group, const std::string& stream) {
  const kafka_wire::DeleteShareGroupOffsetsRequest request{.group_id = group,
                                                           .topics = {{.topic_name = stream}}};
  return call(server, action, request,
              [&](const auto& topic) { return check_part(action, topic); });
}

}  // namespace weir::cli
