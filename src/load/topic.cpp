#include "load/topic.hpp"

#include <thread>

#include "kafka_wire/create_topics.hpp"
#include "kafka_wire/list_offsets.hpp"
#include "kafka_wire/metadata.hpp"

namespace weir::load {
namespace {

using kafka_wire::Code;

/// Repeats `attempt` while it gives a code that new or recovering partitions give for a while.
template <typename Attempt>
Status once_settled(std::string_view action, const Attempt& attempt) {
  const Instant deadline = now() + std::chrono::minutes(2);
  while (true) {
    WEIR_LET(code, attempt());
    const bool may_pass = code == Code::unknown_topic_or_partition ||
                          code == Code::leader_not_available ||
                          code == Code::not_leader_or_follower;
    if (!may_pass || now() > deadline) return check(code, action);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace

Status check(Code code, std::string_view action, std::optional<ByteView> message) {
  if (code == Code::none) return {};
  return fail(ErrorCode::io, "the broker refused to {}, with Kafka error {}{}{}", action,
              std::to_underlying(code), message ? ": " : "", message.value_or(""));
}

Result<Topic> Topic::open(const net::Address& broker, std::string name,
                          std::optional<int32_t> partition_count) {
  WEIR_LET(connection, Connection::open(broker));
  Topic topic(std::move(connection), std::move(name));
  if (!partition_count) {
    WEIR_LET(code, topic.describe());
    if (code == Code::none) return topic;
    return fail(ErrorCode::unknown_stream, "there is no stream '{}'; produce to it first",
                topic.name_);
  }
  WEIR_TRY(topic.create(*partition_count));
  WEIR_TRY(once_settled("describe the stream", [&] { return topic.describe(); }));
  if (topic.partition_count_ == *partition_count) return topic;
  return fail(ErrorCode::invalid_argument,
              "stream '{}' exists with {} partitions; ask for that many, or name another stream",
              topic.name_, topic.partition_count_);
}

template <typename Request>
Result<typename Request::Response> Topic::call(const Request& request) {
  const Bytes frame = encode_request(request);
  WEIR_TRY(connection_.send({frame}));
  std::optional<ByteView> response;
  while (!(response = connection_.take_response())) {
    WEIR_TRY(Connection::exchange({&connection_, 1}));
  }
  WEIR_LET(decoded, decode_response<typename Request::Response>(*response));
  if (decoded.topics.size() == 1) return std::move(decoded);
  return fail(ErrorCode::io, "the broker's {} response is about other topics", Request::api.name);
}

Status Topic::create(int32_t partition_count) {
  WEIR_LET(response,
           call(kafka_wire::CreateTopicsRequest{
               .topics = {
                   {.name = name_, .num_partitions = partition_count, .replication_factor = -1}}}));
  const auto& created = response.topics.front();
  if (created.error_code == Code::topic_already_exists) return {};
  return check(created.error_code, "create the stream", created.error_message);
}

Result<Code> Topic::describe() {
  kafka_wire::MetadataRequest request{.allow_auto_topic_creation = false};
  request.topics->push_back({.name = name_});
  WEIR_LET(response, call(request));
  const auto& described = response.topics.front();
  for (const auto& partition : described.partitions) {
    if (response.brokers.size() > 1 && partition.leader_id != described.partitions[0].leader_id) {
      return fail(ErrorCode::unsupported, "several brokers lead '{}'; the load is for one", name_);
    }
  }
  partition_count_ = static_cast<int32_t>(described.partitions.size());
  return described.error_code;
}

Result<std::vector<int64_t>> Topic::offsets(int64_t which) {
  kafka_wire::ListOffsetsRequest request{.replica_id = -1, .topics = {{.name = name_}}};
  for (int32_t partition = 0; partition < partition_count_; ++partition) {
    request.topics[0].partitions.push_back({.partition_index = partition, .timestamp = which});
  }
  std::vector<int64_t> found(partition_count_, -1);
  WEIR_TRY(once_settled("list offsets", [&]() -> Result<Code> {
    WEIR_LET(response, call(request));
    for (const auto& partition : response.topics.front().partitions) {
      if (partition.error_code != Code::none) return partition.error_code;
      if (static_cast<size_t>(partition.partition_index) >= found.size()) {
        return Code::unknown_server_error;
      }
      found[partition.partition_index] = partition.offset;
    }
    return Code::none;
  }));
  return found;
}

}  // namespace weir::load
