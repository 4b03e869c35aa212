#include <ranges>

#include "shard/join.hpp"
#include "streams/routing.hpp"
#include "streams/streams_state.hpp"

namespace weir::streams {
namespace {

/// The users' live streams among these.
std::vector<StreamHandle> find_live(const CatalogLog& log, std::vector<StreamId> ids) {
  // The catalog cannot change while it is viewed.
  constexpr size_t streams_per_view = 4096;
  // Shards list mostly in order, which a merge sort is quick with.
  std::ranges::stable_sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  std::vector<StreamHandle> streams;
  for (const auto some : ids | std::views::chunk(streams_per_view)) {
    log.view([&](const catalog::Catalog& catalog) {
      for (const StreamId id : some) {
        StreamHandle stream = catalog.find(id);
        if (stream && !stream->dropped_at && !is_internal(*stream))
          streams.push_back(std::move(stream));
      }
    });
  }
  return streams;
}

}  // namespace

void Streams::list_changed(LogicalTime since, Callback<std::vector<StreamHandle>> done) {
  const auto shards = state_->storage->shards();
  auto by_shard = std::make_shared<std::vector<std::vector<StreamId>>>(shards.size());
  const auto ask = [&](unsigned index, Callback<Status> answered) {
    shards[index]->list_changed(since, [by_shard, index, answered = std::move(answered)](
                                           std::vector<StreamId> ids) mutable {
      (*by_shard)[index] = std::move(ids);
      answered({});
    });
  };
  auto answer = [this, by_shard, done = std::move(done)]() mutable {
    std::vector<StreamId> ids;
    for (const auto& some : *by_shard) ids.insert(ids.end(), some.begin(), some.end());
    done(find_live(*state_->catalog, std::move(ids)));
  };
  // A long answer would hold up the commits of the shard that was the last to reply.
  shard::join_all(shards.size(), ask, [this, answer = std::move(answer)](const Status&) mutable {
    state_->catalog_thread->post(std::move(answer));
  });
}

}  // namespace weir::streams
