#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/buffer.hpp"
#include "base/disk.hpp"
#include "base/memory.hpp"
#include "base/runtime.hpp"
#include "journal/file_id.hpp"

namespace weir::journal {

/// The image in memory of a run of a journal file. The writer fills it once, front to back.
struct Block {
  FileId file;
  uint32_t position = 0;
  Instant added;
  std::shared_ptr<const Buffer> buffer;
  Reservation reservation;
  std::atomic<size_t> filled_bytes = 0;

  /// The last sector stays empty, so that parsers may read a little past any entry.
  [[nodiscard]] size_t capacity_bytes() const { return buffer->size() - sector_bytes; }

  [[nodiscard]] bool holds(const Location& location) const {
    return location.file == file && location.position >= position &&
           location.end() <= position + filled_bytes.load(std::memory_order_acquire);
  }
  [[nodiscard]] ByteView view(const Location& location) const {
    return {buffer->data() + (location.position - position), location.length};
  }
};

/// The newest journal bytes of all shards. The writers' own buffers are the cache, so filling it
/// costs nothing, and reads of older data never displace it. Thread-safe.
///
/// Fresh memory has to be faulted in, which can cost more than all the rest of an append. So past
/// `least_bytes` the cache grows towards its share of the budget only by buffers that a background
/// thread has already touched, and not at all while ingest is at its heaviest.
///
/// An evicted block counts against the capacity for as long as a reader pins it.
class TailCache : public std::enable_shared_from_this<TailCache> {
 public:
  TailCache(Runtime& runtime, MemoryBudget& memory, size_t least_bytes, size_t block_bytes);

  /// Where blocks get their buffers. Some spares are always left in it for readers of history.
  [[nodiscard]] BufferPool& buffers() const { return *buffers_; }

  /// A block with room for `needed_bytes` for the file's bytes from `position`.
  [[nodiscard]] std::shared_ptr<Block> add(FileId file, uint32_t position, size_t needed_bytes);
  /// Null if no block holds all of `location`.
  [[nodiscard]] std::shared_ptr<const Block> find(const Location& location);
  /// Evicts everything. Blocks keep the cache alive, so its owner must call this last.
  void clear();

 private:
  /// Evicts until `bytes` more fit, or nothing is left to evict.
  void make_room(size_t bytes);
  void retire(Block* block);
  [[nodiscard]] bool wants_spare() const;
  void prepare_spares();

  Runtime& runtime_;
  MemoryBudget& memory_;
  const size_t least_bytes_;
  const size_t block_bytes_;
  const std::shared_ptr<BufferPool> buffers_;

  std::mutex mutex_;
  std::map<std::pair<FileId, uint32_t>, std::weak_ptr<Block>> blocks_;
  std::deque<std::shared_ptr<Block>> oldest_first_;
  size_t live_bytes_ = 0;
  bool is_preparing_ = false;
  std::unique_ptr<Executor> preparer_;
};

}  // namespace weir::journal
