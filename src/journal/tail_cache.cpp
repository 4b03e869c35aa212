#include "journal/tail_cache.hpp"

#include <algorithm>

namespace weir::journal {

std::shared_ptr<Block> TailCache::add(FileId file, uint32_t position, size_t least_bytes) {
  const size_t bytes = std::max(block_bytes_, round_up(least_bytes, sector_bytes) + sector_bytes);
  make_room(bytes);

  std::shared_ptr<Block> block(new Block{file, position},
                               [cache = shared_from_this()](Block* dead) { cache->retire(dead); });
  // Commits free the memory that requests hold, so they never wait for the budget.
  block->reservation = memory_.overdraw(bytes);
  const std::scoped_lock lock(mutex_);
  block->buffer = spare_.size() == bytes ? std::move(spare_) : Buffer(bytes);
  live_bytes_ += bytes;
  blocks_[{file, position}] = block;
  oldest_first_.push_back(block);
  return block;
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
  std::deque<std::shared_ptr<Block>> evicted;
  const std::scoped_lock lock(mutex_);
  evicted.swap(oldest_first_);
}

void TailCache::make_room(size_t bytes) {
  while (true) {
    // Declared before the lock, because dropping a block takes it.
    std::shared_ptr<Block> evicted;
    const std::scoped_lock lock(mutex_);
    if (oldest_first_.empty() || live_bytes_ + bytes <= capacity_bytes_) return;
    evicted = std::move(oldest_first_.front());
    oldest_first_.pop_front();
  }
}

void TailCache::retire(Block* block) {
  const std::unique_ptr<Block> owned(block);
  const std::scoped_lock lock(mutex_);
  live_bytes_ -= block->buffer.size();
  // A block that was outgrown while still empty has been replaced under the same key.
  const auto found = blocks_.find({block->file, block->position});
  if (found != blocks_.end() && found->second.expired()) blocks_.erase(found);
  if (block->buffer.size() == block_bytes_) std::swap(spare_, block->buffer);
}

}  // namespace weir::journal
