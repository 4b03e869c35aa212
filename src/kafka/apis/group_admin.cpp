#include <absl/strings/match.h>

#include <algorithm>
#include <set>

#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka/operations.hpp"
#include "kafka_wire/delete_groups.hpp"
#include "kafka_wire/describe_groups.hpp"
#include "kafka_wire/list_groups.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using groups::Coordinator;
using groups::Phase;
using Described = std::optional<groups::Description>;
using Listings = std::vector<groups::Listing>;

constexpr ByteView group_type = "classic";

ByteView state_name(Phase phase) {
  switch (phase) {
    case Phase::empty:
      return "Empty";
    case Phase::joining:
      return "PreparingRebalance";
    case Phase::syncing:
      return "CompletingRebalance";
    case Phase::stable:
      return "Stable";
  }
  std::unreachable();
}

/// Each name once, so that repeats cannot multiply the size of the answer.
std::vector<groups::GroupKey> keys_of(const Exchange& exchange,
                                      const std::vector<ByteView>& names) {
  std::vector<groups::GroupKey> keys;
  std::set<ByteView> seen;
  for (const ByteView name : names) {
    if (seen.insert(name).second) keys.push_back(group_key(exchange, name));
  }
  return keys;
}

void describe(const Described& found, int16_t version,
              DescribeGroupsResponse::DescribedGroup& group) {
  if (!found) {
    group.group_state = "Dead";
    if (version < 6) return;
    group.error_code = Code::group_id_not_found;
    group.error_message = "there is no such group";
    return;
  }
  group.group_state = state_name(found->phase);
  group.protocol_type = found->protocol_type;
  group.protocol_data = found->protocol;
  for (const groups::MemberDescription& member : found->members) {
    group.members.emplace_back(member.name.id, null_if_empty(member.name.instance),
                               member.client_id, member.client_host, member.metadata,
                               member.assignment);
  }
}

Handling describe_groups(Exchange exchange, DescribeGroupsRequest request) {
  const std::vector<groups::GroupKey> keys = keys_of(exchange, request.groups);
  Gather<Described> describing(exchange, keys.size());
  for (size_t index = 0; index < keys.size(); ++index) {
    call_group(exchange, keys[index], describing.callback(index),
               [&key = keys[index]](Coordinator& coordinator, Instant, auto done) {
                 done(coordinator.describe(key));
               });
  }
  const std::vector<Described> described = co_await describing.all();
  DescribeGroupsResponse response;
  for (size_t index = 0; index < keys.size(); ++index) {
    auto& group = response.groups.emplace_back();
    group.group_id = keys[index].name;
    if (request.include_authorized_operations) group.authorized_operations = group_operations;
    describe(described[index], exchange.version(), group);
  }
  exchange.respond(response);
}

bool passes(const std::vector<ByteView>& filter, ByteView value) {
  return filter.empty() || std::ranges::any_of(filter, [&](ByteView allowed) {
           return absl::EqualsIgnoreCase(allowed, value);
         });
}

Handling list_groups(Exchange exchange, ListGroupsRequest request) {
  groups::Service& service = exchange.broker().groups;
  Gather<Listings> listing(exchange, service.partition_count());
  for (int32_t index = 0; index < service.partition_count(); ++index) {
    service.submit(
        PartitionId(index),
        [tenant = exchange.caller().tenant, done = listing.callback(index)](
            Coordinator& coordinator, Instant) mutable { done(coordinator.list(tenant)); });
  }
  const std::vector<Listings> listed = co_await listing.all();
  std::set<Phase> phases;
  for (const Phase phase : {Phase::empty, Phase::joining, Phase::syncing, Phase::stable}) {
    if (passes(request.states_filter, state_name(phase))) phases.insert(phase);
  }
  if (!passes(request.types_filter, group_type)) phases.clear();
  ListGroupsResponse response;
  for (const Listings& listings : listed) {
    for (const auto& [name, phase, protocol_type] : listings) {
      if (!phases.contains(phase)) continue;
      response.groups.emplace_back(name, protocol_type, state_name(phase), group_type);
    }
  }
  exchange.respond(response);
}

Handling delete_groups(Exchange exchange, DeleteGroupsRequest request) {
  const std::vector<groups::GroupKey> keys = keys_of(exchange, request.groups_names);
  Gather<Code> erasing(exchange, keys.size());
  for (size_t index = 0; index < keys.size(); ++index) {
    call_group(exchange, keys[index], erasing.callback(index),
               [&key = keys[index]](Coordinator& coordinator, Instant, auto done) {
                 coordinator.erase(key, std::move(done));
               });
  }
  const std::vector<Code> codes = co_await erasing.all();
  DeleteGroupsResponse response;
  for (size_t index = 0; index < keys.size(); ++index) {
    response.results.emplace_back(keys[index].name, codes[index]);
  }
  exchange.respond(response);
}

}  // namespace

Handlers group_admin_handlers() {
  return {
      serves<describe_groups>(0, 6),
      serves<list_groups>(0, 5),
      serves<delete_groups>(0, 3),
  };
}

}  // namespace weir::kafka
