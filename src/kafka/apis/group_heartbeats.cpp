// The groups that the server assigns. Consumer groups and share groups have messages of nearly the
// same shape.

#include <algorithm>

#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka/operations.hpp"
#include "kafka_wire/consumer_group_describe.hpp"
#include "kafka_wire/consumer_group_heartbeat.hpp"
#include "kafka_wire/share_group_describe.hpp"
#include "kafka_wire/share_group_heartbeat.hpp"
#include "streams/topic_names.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using groups::Coordinator;
using groups::GroupType;

template <typename Element>
void sort_without_repeats(std::vector<Element>& elements) {
  std::ranges::sort(elements);
  elements.erase(std::ranges::unique(elements).begin(), elements.end());
}

template <typename Request>
groups::Beat common_beat(const Exchange& exchange, const Request& request, GroupType type) {
  groups::Beat beat{
      .type = type,
      .sender = {{std::string(request.member_id)}, groups::Generation(request.member_epoch)},
      .client_id = std::string(exchange.client_id()),
      .client_host = "/" + exchange.connection().client_host(),
      .rack = std::optional<std::string>(request.rack_id)};
  if (const auto& names = request.subscribed_topic_names)
    sort_without_repeats(beat.names.emplace(names->begin(), names->end()));
  return beat;
}

std::expected<groups::Beat, ByteView> beat_of(const Exchange& exchange,
                                              const ShareGroupHeartbeatRequest& request) {
  if (request.member_id.empty()) return std::unexpected("the member id is empty");
  return common_beat(exchange, request, GroupType::share);
}

std::expected<groups::Beat, ByteView> beat_of(const Exchange& exchange,
                                              const ConsumerGroupHeartbeatRequest& request) {
  const bool may_ask_for_id = exchange.version() == 0 && request.member_epoch == 0;
  if (request.member_id.empty() && !may_ask_for_id)
    return std::unexpected("the member id is empty");
  if (request.instance_id == "")
    return std::unexpected("the instance id is empty; send none instead");
  groups::Beat beat = common_beat(exchange, request, GroupType::consumer);
  beat.sender.member.instance = request.instance_id.value_or("");
  if (request.rebalance_timeout_ms != -1) beat.rebalance_timeout_ms = request.rebalance_timeout_ms;
  beat.pattern = request.subscribed_topic_regex;
  beat.assignor = request.server_assignor;
  if (!request.topic_partitions) return beat;
  groups::Partitions& owned = beat.owned.emplace();
  for (const auto& [id, indexes] : *request.topic_partitions) {
    // A deleted stream's partitions count too, and another cluster's belong to no stream.
    const StreamId stream(id.low);
    const bool is_ours = id == topic_id(exchange.streams(), stream);
    for (const int32_t index : indexes)
      owned.emplace_back(is_ours ? stream : StreamId::max(), PartitionId(index));
  }
  sort_without_repeats(owned);
  return beat;
}

template <typename Topics>
void list_partitions(const Exchange& exchange, const groups::Partitions& partitions,
                     Topics& topics) {
  for (const auto& [stream, partition] : partitions) {
    const Uuid id = topic_id(exchange.streams(), stream);
    if (topics.empty() || topics.back().topic_id != id) topics.emplace_back(id);
    topics.back().partitions.push_back(partition.value);
  }
}

template <typename Request, typename Response>
Handling heartbeat(Exchange exchange, Request request) {
  auto beat = beat_of(exchange, request);
  if (!beat) {
    exchange.respond(Response{.error_code = Code::invalid_request, .error_message = beat.error()});
    co_return;
  }
  const groups::GroupKey key = group_key(exchange, request.group_id);
  const auto reply = co_await ask_group<groups::BeatReply>(
      exchange, key, [&](Coordinator& coordinator, Instant now, auto done) {
        coordinator.beat(now, key, std::move(*beat), std::move(done));
      });
  Response response{.error_code = reply.refusal.code,
                    .error_message = null_if_empty(reply.refusal.message),
                    .member_id = null_if_empty(reply.member_id),
                    .member_epoch = reply.epoch.value,
                    .heartbeat_interval_ms = static_cast<int32_t>(reply.interval.count())};
  if (reply.assignment) {
    response.assignment = typename decltype(response.assignment)::value_type();
    list_partitions(exchange, *reply.assignment, response.assignment->topic_partitions);
  }
  exchange.respond(response);
}

/// Describes members, and keeps the streams whose names their descriptions refer to.
class MemberDescriber {
 public:
  explicit MemberDescriber(const Exchange& exchange) : exchange_(exchange) {}

  template <typename Member>
  void describe(const groups::AssigneeDescription& given, Member& member) {
    member.member_id = given.name.id;
    member.rack_id = null_if_empty(given.rack);
    member.member_epoch = given.epoch.value;
    member.client_id = given.client_id;
    member.client_host = given.client_host;
    member.subscribed_topic_names.assign(given.subscription.names.begin(),
                                         given.subscription.names.end());
    list_named(given.assigned, member.assignment.topic_partitions);
    if constexpr (requires { member.target_assignment; }) {
      member.instance_id = null_if_empty(given.name.instance);
      member.subscribed_topic_regex = given.subscription.pattern;
      member.member_type = given.is_classic ? 0 : 1;
      list_named(given.target, member.target_assignment.topic_partitions);
    }
  }

 private:
  template <typename Topics>
  void list_named(const groups::Partitions& partitions, Topics& topics) {
    list_partitions(exchange_, partitions, topics);
    for (auto& topic : topics) {
      const StreamId id(topic.topic_id.low);
      streams::StreamHandle& stream = streams_[id];
      if (!stream) stream = streams::find_topic(exchange_.streams(), exchange_.caller(), id);
      if (stream) topic.topic_name = stream->name;
    }
    std::erase_if(topics, [](const auto& topic) { return topic.topic_name.empty(); });
  }

  const Exchange& exchange_;
  std::map<StreamId, streams::StreamHandle> streams_;
};

template <GroupType Type, typename Request, typename Response>
Handling describe(Exchange exchange, Request request) {
  const std::vector<groups::GroupKey> keys = group_keys(exchange, request.group_ids);
  Gather<std::optional<groups::AssignedDescription>> describing(exchange, keys.size());
  for (size_t index = 0; index < keys.size(); ++index) {
    call_group(exchange, keys[index], describing.callback(index),
               [&key = keys[index]](Coordinator& coordinator, Instant, auto done) {
                 done(coordinator.describe(key, Type));
               });
  }
  const auto described = co_await describing.all();
  MemberDescriber describer(exchange);
  Response response;
  for (auto key = keys.begin(); const auto& found : described) {
    auto& group = response.groups.emplace_back();
    group.group_id = key++->name;
    if (!found) {
      group.error_code = group.group_id.empty() ? Code::invalid_group_id : Code::group_id_not_found;
      group.error_message = Type == GroupType::share ? "there is no share group of this name"
                                                     : "there is no consumer group of this name";
      continue;
    }
    group.group_state = name_of(found->phase);
    group.group_epoch = found->epoch.value;
    group.assignment_epoch = found->assignment_epoch.value;
    group.assignor_name = found->assignor;
    if (request.include_authorized_operations) group.authorized_operations = group_operations;
    for (const auto& member : found->members)
      describer.describe(member, group.members.emplace_back());
  }
  exchange.respond(response);
}

}  // namespace

Handlers group_heartbeats_handlers() {
  return {
      serves<heartbeat<ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse>>(0, 1),
      serves<heartbeat<ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse>>(1, 1),
      serves<describe<GroupType::consumer, ConsumerGroupDescribeRequest,
                      ConsumerGroupDescribeResponse>>(0, 1),
      serves<describe<GroupType::share, ShareGroupDescribeRequest, ShareGroupDescribeResponse>>(1,
                                                                                                1),
  };
}

}  // namespace weir::kafka
