#pragma once

#include <map>
#include <shared_mutex>
#include <vector>

#include "catalog/catalog.hpp"
#include "streams/state_log.hpp"

namespace weir::streams {

/// The catalog, kept durable in its internal stream. Thread-safe: look-ups take a shared lock, and
/// changes run in turn on `owner`, which has one thread and calls every callback.
class CatalogLog {
 public:
  CatalogLog(Streams& streams, Executor& owner);

  /// Blocks. Call it once, before anything else.
  [[nodiscard]] Status load();

  /// Calls `look` with the durable catalog.
  template <typename Look>
  auto view(Look&& look) const {
    const std::shared_lock lock(mutex_);
    return std::forward<Look>(look)(catalog_);
  }

  void create(TenantId tenant, std::string name, int32_t partition_count,
              Callback<Result<StreamHandle>> done);
  /// Yields the stream as it was.
  void remove(TenantId tenant, StreamId id, Callback<Result<StreamHandle>> done);
  /// Stores streams that exist with new segments.
  void update(std::vector<Stream> streams, Callback<Status> done);
  void new_producer_id(Callback<Result<ProducerId>> done);

 private:
  using Name = std::pair<TenantId, std::string>;

  void write(std::vector<catalog::Change> changes, Callback<Status> done);
  /// Runs `change` once no other change to the name is under way.
  void with_name(Name name, Job change);
  void release_name(const Name& name);
  void hand_out_producer_ids();

  Streams& streams_;
  Executor& owner_;
  mutable std::shared_mutex mutex_;
  catalog::Catalog catalog_;
  StateLog log_;

  /// Ahead of the catalog's while changes are under way. An id is never tried twice.
  catalog::Counters counters_;
  std::map<Name, std::vector<Job>> busy_names_;
  /// From here up to the catalog's counter, producer ids are reserved and unused.
  ProducerId next_producer_;
  std::vector<Callback<Result<ProducerId>>> awaiting_producer_ids_;
  bool is_reserving_ = false;
};

[[nodiscard]] std::unexpected<Error> stream_exists(std::string_view name);

}  // namespace weir::streams
