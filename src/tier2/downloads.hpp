#pragma once

#include <deque>
#include <list>
#include <mutex>

#include "base/memory.hpp"
#include "base/runtime.hpp"
#include "tier2/cache_files.hpp"
#include "tier2/object_store.hpp"
#include "tier2/read_pattern.hpp"

namespace weir::tier2 {

/// Fetches ranges of a remote store, on demand and ahead of readers, many side by side. They wait
/// in memory to be read, and are saved to the cache's files in the background. One that is read
/// before the disk has taken it may go unsaved, so a single pass never waits for the local disk.
/// Thread-safe.
class Downloads {
 public:
  Downloads(Runtime& runtime, MemoryBudget& memory, ObjectStore& remote, CacheFiles& files,
            ReadPattern pattern, size_t capacity_bytes);
  ~Downloads();

  /// Reads some of the range from memory, the files or the store, and returns how many bytes: none
  /// at the object's end. Blocks.
  [[nodiscard]] Result<size_t> read_some(const std::string& name, uint64_t position,
                                         std::span<char> into);

  enum class Need {
    /// A reader is about to wait for it.
    now,
    soon,
  };
  void wish(const std::string& name, uint64_t position, uint64_t bytes, Need need);

  /// From now on nothing that has been fetched of the object is served or saved.
  void forget(const std::string& name);

 private:
  struct Download;
  using Handle = std::shared_ptr<Download>;
  using Handles = std::list<Handle>;

  /// Blocks until the range has been fetched, by this thread or another.
  [[nodiscard]] Status load(const Handle& download);
  [[nodiscard]] Status fetch(const Handle& download);
  void save(const std::weak_ptr<Download>& loaded);
  /// Starts on as many wishes as there is room for.
  void grant_wishes();

  /// These need `mutex_`. What they take out goes to `evicted`, to be destroyed without the lock,
  /// because giving memory back may run other code.
  [[nodiscard]] Handle find(const Range& range) const;
  [[nodiscard]] Handle add(Range range, Need need);
  [[nodiscard]] bool make_room(size_t bytes, bool is_forced, Handles& evicted);
  void evict(Handles::iterator download, Handles& evicted);
  [[nodiscard]] bool is_lacking(const Range& range);
  void add_wish(Range range, Need need);

  Runtime& runtime_;
  MemoryBudget& memory_;
  ObjectStore& remote_;
  CacheFiles& files_;
  const size_t capacity_bytes_;
  const std::shared_ptr<BufferPool> buffers_;

  std::mutex mutex_;
  ReadPattern pattern_;
  /// The oldest comes first.
  Handles downloads_;
  size_t held_bytes_ = 0;
  std::deque<Range> needed_now_;
  std::deque<Range> needed_soon_;
  std::atomic<unsigned> granted_count_ = 0;
  /// The last time that the store was found to be down, and how.
  Instant outage_time_;
  std::optional<Error> outage_;

  std::unique_ptr<Executor> fetchers_;
  std::unique_ptr<Executor> saver_;
};

}  // namespace weir::tier2
