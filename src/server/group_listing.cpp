#include "server/group_listing.hpp"

#include <algorithm>
#include <map>

#include "groups/service.hpp"
#include "queues/service.hpp"

namespace weir::server {
namespace {

using Partitions = std::map<streams::PartitionKey, sql::ListedGroup::Partition>;

sql::ListedGroup::Partition& entry_for(Partitions& partitions, const auto& source) {
  return partitions
      .try_emplace({source.stream->id, source.partition}, source.stream, source.partition)
      .first->second;
}

std::vector<sql::ListedGroup> join(std::vector<groups::Overview> overviews,
                                   const std::vector<queues::Progress>& progress) {
  std::vector<sql::ListedGroup> listed;
  for (groups::Overview& group : overviews) {
    Partitions partitions;
    for (groups::PartitionOverview& partition : group.partitions) {
      auto& entry = entry_for(partitions, partition);
      entry.committed = partition.committed;
      entry.members = std::move(partition.members);
    }
    for (const queues::Progress& partition :
         std::ranges::equal_range(progress, group.name, {}, &queues::Progress::group)) {
      auto& entry = entry_for(partitions, partition);
      entry.committed = partition.start;
      entry.lag = partition.lag;
    }
    listed.push_back({std::move(group.name), std::string(name_of(group.type)),
                      std::string(name_of(group.phase)), group.member_count});
    for (auto& [key, entry] : partitions) listed.back().partitions.push_back(std::move(entry));
  }
  return listed;
}

}  // namespace

sql::GroupListing group_listing(Runtime& runtime, groups::Service& groups,
                                queues::Service& queues) {
  return [&](const Caller& caller) {
    const auto progress = runtime.await<std::vector<queues::Progress>>(
        [&](auto done) { queues.progress(caller.tenant, std::nullopt, std::move(done)); });
    return join(runtime.await<std::vector<groups::Overview>>(
                    [&](auto done) { groups.overview(caller, std::move(done)); }),
                progress);
  };
}

}  // namespace weir::server
