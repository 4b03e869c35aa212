#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "base/memory.hpp"
#include "state/chain.hpp"
#include "state/gaps.hpp"

namespace weir::state {

/// The chains that do not fit in memory, in RocksDB. It has no files until the first write, and
/// none outlives it. Any thread may read, and one at a time may write. Failures are thrown.
class DiskCache {
 public:
  /// Removes what an earlier run left in `directory`.
  DiskCache(std::string directory, MemoryBudget& memory, size_t memory_bytes);
  ~DiskCache();

  [[nodiscard]] bool is_open() const { return is_open_; }

  [[nodiscard]] Chain get(Place place, ByteView key) const;
  /// Walks a stretch that has an end, until `visit` gives false. Returns how many of RocksDB's own
  /// marks of erasure came before the first key.
  size_t walk(Place place, const Stretch& stretch,
              absl::FunctionRef<bool(ByteView key, const Chain&)> visit) const;

  struct Entry {
    Bytes key;
    /// Empty to erase the key.
    Bytes chain;
  };
  void write(Place place, const std::vector<Entry>& entries);
  void drop(Place place);
  /// Moves what can still be read to new files, and removes the old ones. Only that leaves nothing
  /// behind: RocksDB's lists of files have keys in them too.
  void rewrite(const Readers& readers);

 private:
  struct Files;
  [[nodiscard]] std::shared_ptr<Files> files() const;
  [[nodiscard]] std::shared_ptr<Files> create();

  const std::string directory_;
  MemoryBudget& memory_;
  const size_t memory_bytes_;
  Reservation reservation_;
  unsigned generation_ = 0;
  std::atomic<bool> is_open_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<Files> files_;
};

}  // namespace weir::state
