#pragma once

#include <atomic>

#include "streams/catalog_log.hpp"
#include "streams/storage.hpp"

namespace weir::rewriter {
class Rewriter;
}

namespace weir::streams {

/// Shared by the files that define `Streams`' calls.
struct Streams::State {
  Runtime& runtime;
  MemoryBudget& memory;
  const Options options;
  std::unique_ptr<Storage> storage;
  std::unique_ptr<Executor> catalog_thread;
  std::unique_ptr<CatalogLog> catalog;
  std::atomic<uint64_t> appended_bytes = 0;
  std::atomic<std::shared_ptr<const std::vector<PositionSource>>> position_sources{
      std::make_shared<std::vector<PositionSource>>()};
  std::shared_ptr<rewriter::Rewriter> rewriter;
  SchemaCheck schema_check;
  Guard guard = [](const Stream&, const catalog::StreamConfig*) { return Status(); };

  void start_rewriter();
  /// Comes before the shards are stopped, since the rewriter may be waiting for them.
  void stop_rewriter() const;
};

}  // namespace weir::streams
