#include <set>

#include "kafka/group_calls.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/offset_commit.hpp"
#include "kafka_wire/offset_delete.hpp"
#include "kafka_wire/offset_fetch.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;
using groups::Coordinator;
using groups::StreamPartition;
using AskedGroup = OffsetFetchRequest::OffsetFetchRequestGroup;
using GroupAnswer = OffsetFetchResponse::OffsetFetchResponseGroup;
using PartitionAnswer = OffsetFetchResponse::OffsetFetchResponsePartitions;

Handling offset_commit(Exchange exchange, OffsetCommitRequest request) {
  OffsetCommitResponse response;
  groups::Offsets offsets = offsets_to_commit(exchange, request, response);
  const groups::GroupKey key = group_key(exchange, request.group_id);
  const groups::Sender sender{member_name(request.member_id, request.group_instance_id),
                              groups::Generation(request.generation_id_or_member_epoch),
                              exchange.version() >= 9};
  const Code code = co_await ask_group<Code>(
      exchange, key, [&](Coordinator& coordinator, Instant now, auto done) {
        coordinator.commit(now, key, sender, std::move(offsets), std::move(done));
      });
  answer_the_rest(response, code);
  exchange.respond(response);
}

/// One group's part of an OffsetFetch, and what its answer refers to.
struct GroupFetch {
  groups::GroupKey key;
  GroupAnswer answer;
  /// Nothing stands for all partitions.
  std::optional<std::vector<StreamPartition>> wanted;
  std::map<StreamPartition, PartitionAnswer*> places;
  groups::FetchedOffsets found;
  std::vector<streams::StreamHandle> streams;
};

/// A partition with no offset is no error, even if it does not exist.
void plan_fetch(const Exchange& exchange, const AskedGroup& asked, GroupFetch& fetch) {
  fetch.key = group_key(exchange, asked.group_id);
  fetch.answer.group_id = asked.group_id;
  if (!asked.topics) return;
  fetch.wanted.emplace();
  for (const auto& [name, id, indexes] : *asked.topics) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name, id);
    const Code code = topic.stream || id == Uuid() ? Code::none : topic.missing;
    auto& answers = fetch.answer.topics.emplace_back(name, id).partitions;
    answers.reserve(indexes.size());
    for (const int32_t index : indexes) {
      answers.push_back({.partition_index = index, .committed_offset = -1, .error_code = code});
      if (!topic.stream) continue;
      const StreamPartition partition{topic.stream->id, PartitionId(index)};
      if (fetch.places.emplace(partition, &answers.back()).second) {
        fetch.wanted->push_back(partition);
      } else {
        answers.pop_back();
      }
    }
  }
}

/// Null if the stream has been deleted.
PartitionAnswer* add_answer(const Exchange& exchange, GroupFetch& fetch,
                            StreamPartition partition) {
  if (fetch.streams.empty() || fetch.streams.back()->id != partition.stream) {
    streams::StreamHandle stream = exchange.streams().find(exchange.caller(), partition.stream);
    if (!stream) return nullptr;
    fetch.answer.topics.emplace_back(stream->name, topic_id(exchange.streams(), stream->id));
    fetch.streams.push_back(std::move(stream));
  }
  return &fetch.answer.topics.back().partitions.emplace_back();
}

void fill_in(const Exchange& exchange, GroupFetch& fetch) {
  fetch.answer.error_code = fetch.found.code;
  if (fetch.found.code != Code::none) return fetch.answer.topics.clear();
  std::map<StreamPartition, PartitionAnswer> answers;
  for (const auto& [partition, committed] : fetch.found.offsets) {
    answers[partition] = {partition.partition.value, committed.offset.value,
                          committed.leader_epoch.value, committed.metadata};
  }
  for (const StreamPartition partition : fetch.found.unstable) {
    answers[partition] = {.partition_index = partition.partition.value,
                          .committed_offset = -1,
                          .error_code = Code::unstable_offset_commit};
  }
  for (const auto& [partition, answer] : answers) {
    PartitionAnswer* place =
        fetch.wanted ? fetch.places.at(partition) : add_answer(exchange, fetch, partition);
    if (place != nullptr) *place = answer;
  }
}

/// Before version 8 a request names one group, in fields of their own.
AskedGroup only_group(const OffsetFetchRequest& request) {
  AskedGroup group{.group_id = request.group_id};
  if (!request.topics) return {.group_id = request.group_id, .topics = std::nullopt};
  for (const auto& [name, indexes] : *request.topics) {
    group.topics->emplace_back(name, Uuid(), indexes);
  }
  return group;
}

OffsetFetchResponse only_answer(const GroupAnswer& group) {
  OffsetFetchResponse response;
  for (const auto& topic : group.topics) {
    auto& answers = response.topics.emplace_back(topic.name).partitions;
    for (const auto& [index, offset, leader_epoch, metadata, code] : topic.partitions) {
      answers.emplace_back(index, offset, leader_epoch, metadata, code);
    }
  }
  return response;
}

Handling offset_fetch(Exchange exchange, OffsetFetchRequest request) {
  const bool names_one = exchange.version() < 8;
  if (names_one) request.groups.push_back(only_group(request));
  OffsetFetchResponse response;
  std::deque<GroupFetch> fetches;
  // Answering each repeat of a large group would let a small request cost any amount of memory.
  std::set<ByteView> seen;
  for (const AskedGroup& asked : request.groups) {
    if (!seen.insert(asked.group_id).second) {
      response.groups.push_back({.group_id = asked.group_id, .error_code = Code::invalid_request});
      continue;
    }
    GroupFetch& fetch = fetches.emplace_back();
    plan_fetch(exchange, asked, fetch);
    const groups::Sender sender{member_name(asked.member_id.value_or(""), std::nullopt),
                                groups::Generation(asked.member_epoch)};
    fetch.found = co_await ask_group<groups::FetchedOffsets>(
        exchange, fetch.key, [&](Coordinator& coordinator, Instant, auto done) {
          coordinator.fetch(fetch.key, sender, fetch.wanted, request.require_stable,
                            std::move(done));
        });
    fill_in(exchange, fetch);
    response.groups.push_back(std::move(fetch.answer));
  }
  if (names_one) response = only_answer(response.groups.front());
  exchange.respond(response);
}

Handling offset_delete(Exchange exchange, OffsetDeleteRequest request) {
  const groups::GroupKey key = group_key(exchange, request.group_id);
  std::vector<Topic> topics;
  topics.reserve(request.topics.size());
  for (const auto& asked : request.topics) {
    topics.push_back(Topic::find(exchange.streams(), exchange.caller(), asked.name));
  }
  OffsetDeleteResponse response;
  // One call, so that no member can subscribe between the check and the erasure.
  const auto erase = [&](Coordinator& coordinator, Instant, Callback<Code> done) {
    const auto subscribed = coordinator.subscriptions(key);
    if (!subscribed) return done(subscribed.error());
    std::vector<StreamPartition> erased;
    for (auto topic = topics.begin(); const auto& [name, partitions] : request.topics) {
      auto& answers = response.topics.emplace_back(name).partitions;
      for (const auto& [index] : partitions) {
        Code code = topic->check(index);
        if (code == Code::none && subscribed->contains(name))
          code = Code::group_subscribed_to_topic;
        if (code == Code::none) erased.emplace_back(topic->stream->id, PartitionId(index));
        answers.emplace_back(index, code);
      }
      ++topic;
    }
    coordinator.erase_offsets(key, erased, std::move(done));
  };
  response.error_code = co_await ask_group<Code>(exchange, key, erase);
  exchange.respond(response);
}

}  // namespace

Handlers group_offsets_handlers() {
  return {
      serves<offset_commit>(2, 10),
      serves<offset_fetch>(1, 10),
      serves<offset_delete>(0, 0),
  };
}

}  // namespace weir::kafka
