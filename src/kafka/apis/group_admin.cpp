#include <absl/strings/ascii.h>

#include <set>

#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka/operations.hpp"
#include "kafka_wire/delete_groups.hpp"
#include "kafka_wire/describe_groups.hpp"
#include "kafka_wire/list_groups.hpp"
#include "queues/service.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using groups::Coordinator;
using Described = std::optional<groups::Description>;

void describe(const Described& found, int16_t version,
              DescribeGroupsResponse::DescribedGroup& group) {
  if (!found) {
    group.group_state = "Dead";
    if (version < 6) return;
    group.error_code = Code::group_id_not_found;
    group.error_message = "there is no classic group of this name";
    return;
  }
  group.group_state = name_of(found->phase);
  group.protocol_type = found->protocol_type;
  group.protocol_data = found->protocol;
  for (const groups::MemberDescription& member : found->members) {
    group.members.emplace_back(member.name.id, null_if_empty(member.name.instance),
                               member.client_id, member.client_host, member.metadata,
                               member.assignment);
  }
}

Handling describe_groups(Exchange exchange, DescribeGroupsRequest request) {
  const std::vector<groups::GroupKey> keys = group_keys(exchange, request.groups);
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

/// Lets through the names in a request's list, whatever their case, or all if it is empty.
class Filter {
 public:
  explicit Filter(const std::vector<ByteView>& names) {
    for (const ByteView name : names)
      names_.insert(absl::AsciiStrToLower(absl::StripAsciiWhitespace(name)));
  }
  [[nodiscard]] bool passes(ByteView name) const {
    return names_.empty() || names_.contains(absl::AsciiStrToLower(name));
  }

 private:
  std::set<std::string> names_;
};

Handling list_groups(Exchange exchange, ListGroupsRequest request) {
  const auto listed = co_await exchange.ask<std::vector<groups::Listing>>(
      [&](auto done) { exchange.broker().groups.list(exchange.caller(), std::move(done)); });
  const Filter states(request.states_filter);
  const Filter types(request.types_filter);
  ListGroupsResponse response;
  for (const auto& [name, phase, protocol_type, type] : listed) {
    if (states.passes(name_of(phase)) && types.passes(name_of(type))) {
      response.groups.emplace_back(name, protocol_type, name_of(phase), name_of(type));
    }
  }
  exchange.respond(response);
}

/// A share group's delivery state goes first, so that a crash leaves none without a group.
void erase_group(const Services& services, const groups::GroupKey& key, Callback<Code> done) {
  services.groups.submit(
      key, [&services, &key, done = std::move(done)](Coordinator& coordinator, Instant) mutable {
        if (!coordinator.hold_share_group(key)) return coordinator.erase(key, std::move(done));
        services.queues.erase_group(
            key.tenant, key.name,
            [&services, &key, done = std::move(done)](const Status& status) mutable {
              services.groups.submit(key,
                                     [&key, is_erased = status.has_value(), done = std::move(done)](
                                         Coordinator& later, Instant now) mutable {
                                       later.release_share_group(now, key);
                                       if (!is_erased) return done(Code::coordinator_not_available);
                                       later.erase(key, std::move(done));
                                     });
            });
      });
}

Handling delete_groups(Exchange exchange, DeleteGroupsRequest request) {
  const std::vector<groups::GroupKey> keys = group_keys(exchange, request.groups_names);
  Gather<Code> erasing(exchange, keys.size());
  for (size_t index = 0; index < keys.size(); ++index)
    erase_group(exchange.broker(), keys[index], erasing.callback(index));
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
