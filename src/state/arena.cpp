#include "state/arena.hpp"

#include <algorithm>
#include <utility>

namespace weir::state {
namespace {

struct SizeClass {
  size_t number;
  size_t bytes;
};

/// Multiples of 8 up to 64, and then four classes to each doubling.
SizeClass class_of(size_t bytes) {
  const size_t last = std::max<size_t>(bytes, 1) - 1;
  const int shift = std::max(std::bit_width(last), 6) - 3;
  const size_t steps = last >> shift;
  return {(shift - 3) * 4 + steps, (steps + 1) << shift};
}

}  // namespace

char* Arena::take(size_t bytes) {
  const SizeClass size = class_of(bytes);
  char*& first = free_[size.number];
  if (first == nullptr) return cut(size.bytes);
  char* const piece = first;
  free_bytes_ -= size.bytes;
  std::memcpy(static_cast<void*>(&first), piece, sizeof first);
  return piece;
}

char* Arena::cut(size_t bytes) {
  cut_bytes_ += bytes;
  if (bytes > block_bytes / 8) {
    return large_pieces_.emplace_back(std::make_unique_for_overwrite<char[]>(bytes)).get();
  }
  if (bytes > left_bytes_) {
    if (used_blocks_ == blocks_.size()) {
      blocks_.push_back(std::make_unique_for_overwrite<char[]>(block_bytes));
    }
    ++used_blocks_;
    left_bytes_ = block_bytes;
  }
  char* const piece = blocks_[used_blocks_ - 1].get() + (block_bytes - left_bytes_);
  left_bytes_ -= bytes;
  return piece;
}

void Arena::give_back(char* piece, size_t bytes) {
  const SizeClass size = class_of(bytes);
  char*& first = free_[size.number];
  std::memcpy(piece, static_cast<const void*>(&first), sizeof first);
  first = piece;
  free_bytes_ += size.bytes;
}

void Arena::reset() {
  if (blocks_.size() > kept_blocks) blocks_.resize(kept_blocks);
  large_pieces_.clear();
  used_blocks_ = left_bytes_ = cut_bytes_ = 0;
  if (std::exchange(free_bytes_, 0) > 0) free_.fill(nullptr);
}

}  // namespace weir::state
