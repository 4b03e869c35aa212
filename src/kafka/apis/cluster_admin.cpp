#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <filesystem>
#include <ranges>

#include "kafka/error_codes.hpp"
#include "kafka/handlers.hpp"
#include "kafka/topics.hpp"
#include "kafka_wire/describe_log_dirs.hpp"
#include "kafka_wire/elect_leaders.hpp"
#include "kafka_wire/list_partition_reassignments.hpp"

namespace weir::kafka {

namespace {

using namespace kafka_wire;

/// Partitions that exist, stream by stream, and the handles that keep those streams alive.
struct Chosen {
  std::vector<streams::StreamHandle> streams;
  std::vector<streams::PartitionRef> partitions;
};

Chosen choose_all(const Exchange& exchange) {
  const size_t most = exchange.broker().limits.max_metadata_partitions;
  Chosen chosen{exchange.streams().list(exchange.caller(), {}, {.limit = most + 1})};
  for (const streams::StreamHandle& stream : chosen.streams) {
    if (chosen.partitions.size() > most) break;
    for (int32_t index = 0; index < stream->partition_count(); ++index) {
      chosen.partitions.push_back({stream.get(), PartitionId(index)});
    }
  }
  return chosen;
}

Chosen choose(const Exchange& exchange,
              const std::vector<DescribeLogDirsRequest::DescribableLogDirTopic>& topics) {
  absl::btree_map<ByteView, absl::btree_set<int32_t>> asked;
  for (const auto& [name, partitions] : topics)
    asked[name].insert(partitions.begin(), partitions.end());
  Chosen chosen;
  for (const auto& [name, partitions] : asked) {
    Topic topic = Topic::find(exchange.streams(), exchange.caller(), name);
    for (const int32_t index : partitions) {
      if (topic.check(index) == Code::none) chosen.partitions.push_back(topic.at(index));
    }
    chosen.streams.push_back(std::move(topic.stream));
  }
  return chosen;
}

Handling describe_log_dirs(Exchange exchange, DescribeLogDirsRequest request) {
  streams::Streams& streams = exchange.streams();
  const Chosen chosen = request.topics ? choose(exchange, *request.topics) : choose_all(exchange);
  if (chosen.partitions.size() > exchange.broker().limits.max_metadata_partitions) {
    co_return exchange.respond(DescribeLogDirsResponse{.error_code = Code::policy_violation});
  }
  // A shard commits nothing while it answers.
  constexpr size_t partitions_per_call = 1024;
  std::vector<Result<streams::Holding>> held;
  held.reserve(chosen.partitions.size());
  for (const auto some : chosen.partitions | std::views::chunk(partitions_per_call)) {
    auto found = co_await exchange.ask<std::vector<Result<streams::Holding>>>([&](auto done) {
      streams.offsets(exchange.caller(), {some.begin(), some.end()}, std::move(done));
    });
    std::ranges::move(found, std::back_inserter(held));
  }

  std::error_code ignored;
  const std::string path =
      std::filesystem::absolute(streams.options().data_directory, ignored).lexically_normal();
  DescribeLogDirsResponse response;
  auto& directory = response.results.emplace_back(Code::none, path);
  for (size_t index = 0; index < held.size(); ++index) {
    if (!held[index]) continue;
    const auto& [stream, partition] = chosen.partitions[index];
    if (directory.topics.empty() || directory.topics.back().name != stream->name) {
      directory.topics.emplace_back(stream->name);
    }
    directory.topics.back().partitions.emplace_back(partition.value,
                                                    static_cast<int64_t>(held[index]->bytes));
  }
  if (const auto space = streams.disk_space()) {
    directory.total_bytes = static_cast<int64_t>(space->total_bytes);
    directory.usable_bytes = static_cast<int64_t>(space->free_bytes);
  } else {
    directory.error_code = code_of(space.error());
  }
  exchange.respond(response);
}

/// The one broker leads every partition, so no election is ever needed.
void elect_leaders(Exchange exchange, ElectLeadersRequest request) {
  constexpr int8_t preferred = 0;
  constexpr int8_t unclean = 1;
  ElectLeadersResponse response;
  if (request.election_type != preferred && request.election_type != unclean) {
    response.error_code = Code::invalid_request;
  }
  if (!request.topic_partitions) return exchange.respond(response);
  for (const auto& [name, partitions] : *request.topic_partitions) {
    const Topic topic = Topic::find(exchange.streams(), exchange.caller(), name);
    auto& results = response.replica_election_results.emplace_back(name).partition_result;
    for (const int32_t index : partitions) {
      Code code = response.error_code == Code::none ? topic.check(index) : response.error_code;
      if (code == Code::none) code = Code::election_not_needed;
      results.emplace_back(index, code, std::nullopt);
    }
  }
  exchange.respond(response);
}

/// With one broker, a replica has nowhere to move to.
void list_partition_reassignments(Exchange exchange, ListPartitionReassignmentsRequest) {
  exchange.respond(ListPartitionReassignmentsResponse{.error_message = std::nullopt});
}

}  // namespace

Handlers cluster_admin_handlers() {
  return {serves<describe_log_dirs>(1, 5), serves<elect_leaders>(0, 2),
          serves<list_partition_reassignments>(0, 0)};
}

}  // namespace weir::kafka
