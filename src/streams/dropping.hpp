#pragma once

#include "streams/catalog_log.hpp"
#include "streams/storage.hpp"

namespace weir::streams {

/// Drops, restores and purges streams. A view: what it refers to outlives `owner`'s last job.
///
/// A drop raises the stream's leader epoch and fences off the old one, so handles from before it
/// stay useless even after a restore. The shards keep the partitions until the purge.
struct Dropping {
  Runtime& runtime;
  Storage& storage;
  CatalogLog& catalog;
  /// The catalog's thread.
  Executor& owner;

  void drop(const Stream& stream, Callback<Status> done) const;
  void purge(const Stream& stream, Callback<Status> done) const;
  void restore(TenantId tenant, std::string name, Callback<Result<StreamHandle>> done) const;
  /// From now on, purges each dropped stream once its day is over. Call it once.
  void purge_when_due(Duration least_delay = {}) const;
};

}  // namespace weir::streams
