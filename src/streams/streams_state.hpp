#pragma once

#include <atomic>

#include "streams/catalog_log.hpp"
#include "streams/storage.hpp"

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
};

}  // namespace weir::streams
