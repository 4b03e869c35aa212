#include "kafka/connection_memory.hpp"

#include <algorithm>
#include <bit>

namespace weir::kafka {

bool ConnectionMemory::admits(Share share, size_t held_bytes, Purpose purpose) {
  const bool server_is_spent = server_.used_bytes() > server_.capacity_bytes();
  const size_t share_bytes = budget(share).capacity_bytes();
  const size_t limit_bytes = purpose == Purpose::write ? share_bytes / 4 * 3 : share_bytes;
  return budget(share).used_bytes() - held_bytes <= (server_is_spent ? 0 : limit_bytes);
}

size_t ConnectionMemory::free_bytes() const {
  return ordinary_.capacity_bytes() - std::min(ordinary_.capacity_bytes(), ordinary_.used_bytes());
}

std::shared_ptr<Block> BlockPool::take(size_t bytes, ConnectionMemory::Share share,
                                       const Block* held, ConnectionMemory::Purpose purpose) {
  const bool is_large = bytes > small_bytes;
  const size_t held_bytes = held && held->share == share ? held->charge.of_share.bytes() : 0;
  if (is_large && !memory_.admits(share, held_bytes, purpose)) return nullptr;
  wanted_ = true;
  const bool recyclable = bytes <= largest_spare_bytes;
  const size_t size = recyclable ? std::bit_ceil(std::max(bytes, small_bytes)) : bytes;

  std::unique_ptr<Block> block;
  if (recyclable && !spares_of(size).empty()) {
    block = std::move(spares_of(size).back());
    spares_of(size).pop_back();
    spare_bytes_ -= size;
  } else {
    block = std::make_unique<Block>(std::make_unique_for_overwrite<char[]>(size), size);
    block->charge.of_server = memory_.server().overdraw(size);
  }
  block->share = share;
  if (is_large) block->charge.of_share = memory_.budget(share).overdraw(size);
  return {block.release(), [this](Block* used) { recycle(std::unique_ptr<Block>(used)); }};
}

void BlockPool::trim() {
  if (std::exchange(wanted_, false)) return;
  spares_ = {};
  spare_bytes_ = 0;
}

std::vector<std::unique_ptr<Block>>& BlockPool::spares_of(size_t size) {
  return spares_[std::countr_zero(size / small_bytes)];
}

void BlockPool::recycle(std::unique_ptr<Block> block) {
  const size_t limit_bytes = std::min(32 * mib, memory_.server().capacity_bytes() / 32);
  if (block->size > largest_spare_bytes || spare_bytes_ + block->size > limit_bytes) return;
  block->charge.of_share = {};
  spare_bytes_ += block->size;
  spares_of(block->size).push_back(std::move(block));
}

}  // namespace weir::kafka
