#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka_wire/heartbeat.hpp"
#include "kafka_wire/join_group.hpp"
#include "kafka_wire/leave_group.hpp"
#include "kafka_wire/sync_group.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using groups::Coordinator;

template <typename Request>
groups::Sender sender_of(const Request& request) {
  return {member_name(request.member_id, request.group_instance_id),
          groups::Generation(request.generation_id)};
}

groups::Join join_of(const Exchange& exchange, const JoinGroupRequest& request) {
  groups::Join join{
      .member = member_name(request.member_id, request.group_instance_id),
      .protocol_type = std::string(request.protocol_type),
      .profile = {std::string(exchange.client_id()), "/" + exchange.connection().client_host(),
                  request.session_timeout_ms,
                  exchange.version() == 0 ? request.session_timeout_ms
                                          : request.rebalance_timeout_ms},
      .takes_id_first = exchange.version() >= 4,
      .can_skip_assignment = exchange.version() >= 9};
  for (const auto& [name, metadata] : request.protocols) {
    join.profile.protocols.emplace_back(std::string(name), Bytes(metadata));
  }
  return join;
}

Handling join_group(Exchange exchange, JoinGroupRequest request) {
  const groups::GroupKey key = group_key(exchange, request.group_id);
  groups::Join join = join_of(exchange, request);
  request = {};
  exchange.release_request();
  const auto joined = co_await ask_group<groups::Joined>(
      exchange, key, [&](Coordinator& coordinator, Instant now, auto done) {
        coordinator.join(now, key, std::move(join), std::move(done));
      });
  JoinGroupResponse response{.error_code = joined.code,
                             .generation_id = joined.generation.value,
                             .protocol_type = null_if_empty(joined.protocol_type),
                             .protocol_name = null_if_empty(joined.protocol),
                             .leader = joined.leader,
                             .skip_assignment = joined.skip_assignment,
                             .member_id = joined.member_id};
  for (const groups::MemberDescription& member : joined.members) {
    response.members.emplace_back(member.name.id, null_if_empty(member.name.instance),
                                  member.metadata);
  }
  exchange.respond(response);
}

Handling sync_group(Exchange exchange, SyncGroupRequest request) {
  const groups::GroupKey key = group_key(exchange, request.group_id);
  groups::Sync sync{sender_of(request), std::optional<std::string>(request.protocol_type),
                    std::optional<std::string>(request.protocol_name)};
  for (const auto& [member, assignment] : request.assignments) {
    sync.assignments.emplace_back(member, assignment);
  }
  request = {};
  exchange.release_request();
  const auto synced = co_await ask_group<groups::Synced>(
      exchange, key, [&](Coordinator& coordinator, Instant now, auto done) {
        coordinator.sync(now, key, std::move(sync), std::move(done));
      });
  exchange.respond(SyncGroupResponse{.error_code = synced.code,
                                     .protocol_type = null_if_empty(synced.protocol_type),
                                     .protocol_name = null_if_empty(synced.protocol),
                                     .assignment = synced.assignment});
}

Handling classic_heartbeat(Exchange exchange, HeartbeatRequest request) {
  const groups::GroupKey key = group_key(exchange, request.group_id);
  const Code code = co_await ask_group<Code>(
      exchange, key, [&](Coordinator& coordinator, Instant now, auto done) {
        done(coordinator.heartbeat(now, key, sender_of(request)));
      });
  exchange.respond(HeartbeatResponse{.error_code = code});
}

Handling leave_group(Exchange exchange, LeaveGroupRequest request) {
  const groups::GroupKey key = group_key(exchange, request.group_id);
  const bool names_one = exchange.version() < 3;
  if (names_one) request.members.emplace_back(request.member_id);
  auto response = co_await ask_group<LeaveGroupResponse>(
      exchange, key, [&](Coordinator& coordinator, Instant now, auto done) {
        LeaveGroupResponse outcomes;
        for (const auto& [id, instance, reason] : request.members) {
          outcomes.members.emplace_back(id, instance,
                                        coordinator.leave(now, key, member_name(id, instance)));
        }
        coordinator.after_writes(
            [done = std::move(done), outcomes = std::move(outcomes)]() mutable {
              done(std::move(outcomes));
            });
      });
  if (names_one) response.error_code = response.members.front().error_code;
  exchange.respond(response);
}

}  // namespace

Handlers group_membership_handlers() {
  return {
      serves<join_group>(0, 9),
      serves<sync_group>(0, 5),
      serves<classic_heartbeat>(0, 4),
      serves<leave_group>(0, 5),
  };
}

}  // namespace weir::kafka
