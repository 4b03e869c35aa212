#include "streams/dropping.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "shard/join.hpp"

namespace weir::streams {
namespace {

using catalog::Catalog;
using catalog::Segment;
using Decision = CatalogLog::Decision;

constexpr auto purge_retry_delay = std::chrono::minutes(1);

/// Calls `tell(shard, range, segment, callback)` for each segment. The catalog has decided by now,
/// so a shard that cannot take note does so at the next start.
template <typename Tell>
void tell_shards(Storage& storage, const Stream& stream, Tell tell, Callback<Status> done) {
  shard::join_all(
      stream.segments.size(),
      [&](unsigned index, Callback<Status> told) {
        const Segment& segment = stream.segments[index];
        tell(storage.shard(segment.shard),
             shard::PartitionRange{stream.id, segment.first_partition, segment.partition_count},
             segment, std::move(told));
      },
      [done = std::move(done)](const Status&) mutable { done({}); });
}

/// With `only_as`, spares a stream that has been restored since it was that.
void purge_stream(const Dropping& dropping, const Stream& stream, StreamHandle only_as,
                  Callback<Status> done) {
  auto purged = std::make_shared<StreamHandle>();
  auto decide = [purged, id = stream.id,
                 only_as = std::move(only_as)](const Catalog& catalog) -> Decision {
    *purged = catalog.find(id);
    if (!*purged || (only_as && *purged != only_as)) return no_such_stream(id);
    return Catalog::erase(id);
  };
  auto forget = [&storage = dropping.storage, purged,
                 done = std::move(done)](Status status) mutable {
    if (!status) return done(std::move(status));
    const Stream& gone = **purged;
    log::info("purged a stream", {{"stream", gone.name}, {"id", gone.id}});
    const auto tell = [](shard::Shard& shard, auto range, const Segment&, Callback<Status> told) {
      shard.drop(range, std::move(told));
    };
    tell_shards(storage, gone, tell, std::move(done));
  };
  dropping.catalog.change(stream.tenant, stream.name, std::move(decide), std::move(forget));
}

}  // namespace

void Dropping::drop(const Stream& stream, Callback<Status> done) const {
  auto decide = [&clock = runtime, id = stream.id](const Catalog& current) -> Decision {
    const StreamHandle live = current.find(id);
    if (!live || live->dropped_at) return no_such_stream(id);
    Stream dropped = *live;
    dropped.dropped_at = clock.wall_time();
    for (Segment& segment : dropped.segments) segment.leader_epoch = segment.leader_epoch + 1;
    return Catalog::put(dropped);
  };
  auto fence = [*this, id = stream.id, done = std::move(done)](Status status) mutable {
    if (!status) return done(std::move(status));
    const StreamHandle dropped = catalog.find(id);
    log::info("dropped a stream, which can be restored for a day",
              {{"stream", dropped->name}, {"id", id}});
    purge_when_due(dropped);
    const auto tell = [](shard::Shard& shard, auto range, const Segment& segment,
                         Callback<Status> told) {
      shard.suspend(range, segment.leader_epoch, std::move(told));
    };
    tell_shards(storage, *dropped, tell, std::move(done));
  };
  catalog.change(stream.tenant, stream.name, std::move(decide), std::move(fence));
}

void Dropping::purge(const Stream& stream, Callback<Status> done) const {
  purge_stream(*this, stream, nullptr, std::move(done));
}

void Dropping::restore(TenantId tenant, std::string name,
                       Callback<Result<StreamHandle>> done) const {
  auto decide = [tenant, name](const Catalog& current) -> Decision {
    const StreamHandle dropped = current.find_dropped(tenant, name);
    if (!dropped) {
      return fail(ErrorCode::unknown_stream,
                  "there is no dropped stream {:.250}; one can be restored for 24 hours, unless it "
                  "was purged",
                  name);
    }
    if (current.find(tenant, name)) {
      return fail(ErrorCode::stream_exists,
                  "another stream {} exists; purge it to restore the dropped one", name);
    }
    WEIR_TRY(check_name_is_free(current, tenant, name));
    Stream restored = *dropped;
    restored.dropped_at.reset();
    return Catalog::put(restored);
  };
  auto answer = [&stored = catalog, tenant, name, done = std::move(done)](Status status) mutable {
    done(std::move(status).transform([&] {
      StreamHandle restored =
          stored.view([&](const Catalog& current) { return current.find(tenant, name); });
      log::info("restored a stream", {{"stream", name}, {"id", restored->id}});
      return restored;
    }));
  };
  catalog.change(tenant, std::move(name), std::move(decide), std::move(answer));
}

void Dropping::purge_when_due(StreamHandle dropped, Duration least_delay) const {
  const catalog::Milliseconds age(runtime.wall_time() - *dropped->dropped_at);
  const Duration delay = std::max<Duration>(catalog::restorable_for - age, least_delay);
  owner.post_after(delay, [*this, dropped = std::move(dropped)] {
    purge_stream(*this, *dropped, dropped, [*this, dropped](const Status& status) {
      if (status || status.error().code == ErrorCode::unknown_stream) return;
      log::warning("cannot purge a dropped stream yet",
                   {{"stream", dropped->name}, {"error", status.error().message}});
      purge_when_due(dropped, purge_retry_delay);
    });
  });
}

}  // namespace weir::streams
