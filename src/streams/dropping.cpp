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
constexpr size_t max_purges_at_once = 1024;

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

Duration time_left(const Dropping& dropping, Timestamp dropped_at) {
  return catalog::restorable_for - catalog::Milliseconds(dropping.runtime.wall_time() - dropped_at);
}

void purge_those_due(const Dropping& dropping, Callback<Status> done) {
  std::vector<StreamHandle> due;
  dropping.catalog.view([&](const Catalog& catalog) {
    for (const auto& [when, stream] : catalog.dropped()) {
      if (due.size() == max_purges_at_once || time_left(dropping, when.first) > Duration::zero())
        break;
      due.push_back(stream);
    }
  });
  const auto purge = [&](unsigned index, Callback<Status> purged) {
    purge_stream(dropping, *due[index], due[index],
                 [purged = std::move(purged)](const Status& status) mutable {
                   const bool is_spared =
                       !status && status.error().code == ErrorCode::unknown_stream;
                   purged(is_spared ? Status() : status);
                 });
  };
  shard::join_all(due.size(), purge, std::move(done));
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

void Dropping::purge_when_due(Duration least_delay) const {
  // One timer serves them all, since a stream that is dropped later is due later.
  const Duration left = catalog.view([this](const Catalog& current) {
    const Catalog::Dropped& dropped = current.dropped();
    return time_left(*this, dropped.empty() ? runtime.wall_time() : dropped.begin()->first.first);
  });
  owner.post_after(std::clamp<Duration>(left, least_delay, catalog::restorable_for), [*this] {
    purge_those_due(*this, [*this](const Status& status) {
      if (status) return purge_when_due();
      log::warning("cannot purge a dropped stream yet", {{"error", status.error().message}});
      purge_when_due(purge_retry_delay);
    });
  });
}

}  // namespace weir::streams
