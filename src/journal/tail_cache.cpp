#include "journal/tail_cache.hpp"

#include <algorithm>

#include "journal/format.hpp"

namespace weir::journal {
namespace {

constexpr size_t spares_for_readers = 8;
constexpr size_t spares_for_growth = 4;
/// Ingest is at its heaviest when it fills this many blocks within this time.
constexpr size_t heavy_blocks = 16;
constexpr auto heavy_time = std::chrono::milliseconds(125);

}  // namespace

TailCache::TailCache(Runtime& runtime, MemoryBudget& memory, size_t least_bytes, size_t block_bytes)
    : runtime_(runtime),
      memory_(memory),
      least_bytes_(least_bytes),
      block_bytes_(block_bytes),
      buffers_(
          std::make_shared<BufferPool>(std::max(memory.capacity_bytes() / 32, 2 * block_bytes))),
      preparer_(runtime.make_executor("weir-tail", 1, Urgency::background)) {}

std::shared_ptr<Block> TailCache::add(FileId file, uint32_t position, size_t needed_bytes) {
  const size_t bytes = std::max(block_bytes_, round_up(needed_bytes, sector_bytes) + sector_bytes);
  make_room(bytes);

  std::shared_ptr<Block> block(new Block{file, position, runtime_.now()},
                               [cache = shared_from_this()](Block* dead) { cache->retire(dead); });
  block->buffer = buffers_->take(bytes);
  // Commits free the memory that requests hold, so they never wait for the budget.
  block->reservation = memory_.overdraw(block->buffer->size());
  const std::scoped_lock lock(mutex_);
  live_bytes_ += block->buffer->size();
  blocks_[{file, position}] = block;
  oldest_first_.push_back(block);
  // A file's first block says nothing of how much will follow.
  if (position > file_header_bytes && wants_spare() && !std::exchange(is_preparing_, true)) {
    preparer_->post([this] { prepare_spares(); });
  }
  return block;
}

bool TailCache::wants_spare() const {
  const size_t spare_count = buffers_->spare_count(block_bytes_);
  const size_t bytes_with_another = live_bytes_ + (spare_count + 1) * block_bytes_;
  if (spare_count >= spares_for_readers + spares_for_growth ||
      bytes_with_another > memory_.cache_bytes())
    return false;
  return bytes_with_another <= least_bytes_ || oldest_first_.size() < heavy_blocks ||
         runtime_.now() - oldest_first_.end()[-std::ptrdiff_t{heavy_blocks}]->added > heavy_time;
}

void TailCache::prepare_spares() {
  std::unique_lock lock(mutex_);
  for (bool has_added = true; has_added && wants_spare(); lock.lock()) {
    lock.unlock();
    has_added = buffers_->add_spare(block_bytes_);
  }
  is_preparing_ = false;
}

std::shared_ptr<const Block> TailCache::find(const Location& location) {
  std::shared_ptr<const Block> block;
  {
    const std::scoped_lock lock(mutex_);
    const auto after = blocks_.upper_bound({location.file, location.position});
    if (after != blocks_.begin()) block = std::prev(after)->second.lock();
  }
  return block && block->holds(location) ? block : nullptr;
}

void TailCache::clear() {
  preparer_->stop();
  std::deque<std::shared_ptr<Block>> evicted;
  const std::scoped_lock lock(mutex_);
  evicted.swap(oldest_first_);
}

void TailCache::make_room(size_t bytes) {
  for (size_t evictions = 0;; ++evictions) {
    // Declared before the lock, because dropping a block takes it.
    std::shared_ptr<Block> evicted;
    const std::scoped_lock lock(mutex_);
    // With a spare at hand there is no need to evict, and each eviction yields one.
    // If readers pin the oldest blocks, fresh memory is better than losing all the others.
    const bool seeks_spare =
        evictions < 2 && buffers_->spare_count(block_bytes_) <= spares_for_readers;
    const size_t limit_bytes = seeks_spare ? least_bytes_ : memory_.cache_bytes();
    if (oldest_first_.empty() || live_bytes_ + bytes <= limit_bytes) return;
    evicted = std::move(oldest_first_.front());
    oldest_first_.pop_front();
  }
}

void TailCache::retire(Block* block) {
  const std::unique_ptr<Block> owned(block);
  const std::scoped_lock lock(mutex_);
  live_bytes_ -= block->buffer->size();
  // A block that was outgrown while still empty has been replaced under the same key.
  const auto found = blocks_.find({block->file, block->position});
  if (found != blocks_.end() && found->second.expired()) blocks_.erase(found);
}

}  // namespace weir::journal
