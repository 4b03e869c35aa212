#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "base/buffer.hpp"
#include "base/memory.hpp"
#include "journal/file_id.hpp"
#include "shard/objects.hpp"

namespace weir::shard {

/// The windows of tier-2 objects that sequential readers are passing through. Partitions are
/// interleaved in an object, so readers of different ones want the same windows at about the same
/// time. It is small, and reuses its memory. Calls block. Thread-safe.
class HistoryCache {
 public:
  /// A window is loaded by the chunk: commits share the disk, and may have to wait for one read.
  static constexpr size_t chunk_bytes = 256 * kib;

  HistoryCache(Objects& objects, MemoryBudget& memory, BufferPool& buffers);

  /// Copies any range through the cache.
  [[nodiscard]] Status read(const journal::Location& location, char* into);

  struct Lent {
    ByteView bytes;
    Pin pin;
  };
  /// Whether one window spans the range and the padding that parsers need after it.
  [[nodiscard]] bool can_lend(const journal::Location& location) const;
  /// The range must lie in one window.
  [[nodiscard]] Result<Lent> lend(const journal::Location& location);

  /// Whether the chunk in which `location` starts is loaded.
  [[nodiscard]] bool holds(const journal::Location& location);
  /// Loads the start of a range that may pass the object's end. A failure is left for `read`.
  void read_ahead(const journal::Location& location);
  /// The next reader loads the object's windows afresh.
  void forget(journal::FileId file);

 private:
  static constexpr size_t max_window_chunks = 16;
  using Key = std::pair<journal::FileId, uint64_t>;
  struct Window;

  [[nodiscard]] std::shared_ptr<Window> find_or_add(const Key& key);
  [[nodiscard]] bool was_just_evicted(const Key& key);

  Objects& objects_;
  MemoryBudget& memory_;
  BufferPool& buffers_;
  const size_t capacity_bytes_;
  const size_t window_bytes_;

  std::mutex mutex_;
  std::map<Key, std::shared_ptr<Window>> windows_;
  std::deque<Key> oldest_first_;
  /// As many as one read-ahead can span.
  std::deque<Key> last_evicted_;
};

}  // namespace weir::shard
