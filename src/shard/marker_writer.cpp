#include "shard/marker_writer.hpp"

#include "shard/marker.hpp"

namespace weir::shard {
namespace {

constexpr auto marker_retry_delay = std::chrono::milliseconds(500);

}  // namespace

void MarkerWriter::end_transaction(const Marker& marker, std::vector<Route> routes,
                                   Callback<Status> done) {
  for (const Route& route : routes) {
    if (Partition* const partition = state_.partitions.find(route.key))
      partition->transactions.decide(marker);
  }
  write(marker, std::move(routes), std::move(done));
}

bool MarkerWriter::has_unsynced(const PartitionKey& key) const {
  if (unsynced_calls_ == 0) return false;
  const Partition& partition = state_.partitions.view(key);
  return partition.markers_end > partition.durable_end;
}

void MarkerWriter::write(const Marker& marker, std::vector<Route> routes, Callback<Status> done) {
  const Timestamp now = runtime_.wall_time();
  auto batch = std::make_unique<Bytes>(marker_batch(marker, now));
  std::vector<Result<Appended>> outcomes(routes.size());
  std::vector<BatchWrite> writes;
  writes.reserve(routes.size());
  for (size_t index = 0; index < routes.size(); ++index) {
    writes.push_back({routes[index], *batch, {now, now}, &outcomes[index]});
  }
  auto finish = [this, marker, routes = std::move(routes), batch = std::move(batch),
                 outcomes = std::move(outcomes), done = std::move(done)]() mutable {
    --unsynced_calls_;
    std::vector<Route> left;
    for (size_t index = 0; index < routes.size(); ++index) {
      if (outcomes[index]) continue;
      if (committer_.has_ended()) return done(std::unexpected(outcomes[index].error()));
      // Elsewhere the producer may begin its next transaction, which a late marker would end.
      const auto* const open =
          state_.partitions.view(routes[index].key).transactions.find(marker.producer);
      if (open != nullptr && open->commits && !state_.fences.is_purged(routes[index].key))
        left.push_back(routes[index]);
    }
    if (left.empty()) return done({});
    owner_.post_after(marker_retry_delay,
                      [this, marker, left = std::move(left), done = std::move(done)]() mutable {
                        write(marker, std::move(left), std::move(done));
                      });
  };
  ++unsynced_calls_;
  committer_.append(std::move(writes), journal::Priority::server, std::move(finish));
}

}  // namespace weir::shard
