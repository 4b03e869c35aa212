#pragma once

#include <set>

#include "groups/service.hpp"
#include "kafka/exchange.hpp"
#include "kafka/topics.hpp"

/// How handlers reach a group's coordinator.
namespace weir::kafka {

[[nodiscard]] inline groups::GroupKey group_key(const Exchange& exchange, ByteView name) {
  return {exchange.caller().tenant, std::string(name)};
}

/// Each name once, so that repeats cannot multiply the size of the answer.
[[nodiscard]] inline std::vector<groups::GroupKey> group_keys(const Exchange& exchange,
                                                              const std::vector<ByteView>& names) {
  std::vector<groups::GroupKey> keys;
  std::set<ByteView> seen;
  for (const ByteView name : names) {
    if (seen.insert(name).second) keys.push_back(group_key(exchange, name));
  }
  return keys;
}

[[nodiscard]] inline groups::MemberName member_name(ByteView id, std::optional<ByteView> instance) {
  return {std::string(id), std::string(instance.value_or(""))};
}

[[nodiscard]] inline std::optional<ByteView> null_if_empty(ByteView text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

/// Calls `call(coordinator, now, done)` on the coordinator's thread. `call` may refer to the
/// handler's variables, which stay as they are until `done` is called.
template <typename T, typename Call>
void call_group(const Exchange& exchange, const groups::GroupKey& key, Callback<T> done,
                Call call) {
  exchange.broker().groups.submit(
      key, [call, done = std::move(done)](groups::Coordinator& coordinator, Instant now) mutable {
        call(coordinator, now, std::move(done));
      });
}

/// As `call_group`, to be awaited.
template <typename T, typename Call>
[[nodiscard]] auto ask_group(const Exchange& exchange, const groups::GroupKey& key, Call call) {
  return exchange.ask<T>([&exchange, &key, call](Callback<T> done) {
    call_group(exchange, key, std::move(done), call);
  });
}

/// The offsets of a commit request that can be stored. Gives the response every partition of the
/// request, with the errors of the others.
template <typename Request, typename Response>
[[nodiscard]] groups::Offsets offsets_to_commit(const Exchange& exchange, const Request& request,
                                                Response& response) {
  groups::Offsets offsets;
  for (const auto& [name, id, partitions] : request.topics) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name, id);
    auto& answers = response.topics.emplace_back(name, id).partitions;
    for (const auto& [index, offset, leader_epoch, given_metadata] : partitions) {
      const ByteView metadata = given_metadata.value_or("");
      const bool is_too_large = metadata.size() > groups::max_offset_metadata_bytes;
      answers.emplace_back(index,
                           is_too_large ? Code::offset_metadata_too_large : topic.check(index));
      if (answers.back().error_code != Code::none) continue;
      offsets.push_back({{topic.stream->id, PartitionId(index)},
                         {Offset(offset), LeaderEpoch(leader_epoch), std::string(metadata)}});
    }
  }
  return offsets;
}

/// Gives `code` to each partition of the response that has no error of its own.
template <typename Response>
void answer_the_rest(Response& response, Code code) {
  for (auto& topic : response.topics) {
    for (auto& partition : topic.partitions) {
      if (partition.error_code == Code::none) partition.error_code = code;
    }
  }
}

}  // namespace weir::kafka
