#pragma once

#include <array>
#include <memory>
#include <vector>

#include "base/bytes.hpp"

namespace weir::state {

/// Memory that is given back piece by piece or all at once, and used again. Not thread-safe.
class Arena {
 public:
  /// Aligned for a pointer.
  [[nodiscard]] char* take(size_t bytes);
  /// `bytes` is what was asked for.
  void give_back(char* piece, size_t bytes);
  /// Takes everything back, and keeps a few blocks.
  void reset();

  /// All that has been cut from blocks since the last reset.
  [[nodiscard]] size_t size_bytes() const { return cut_bytes_; }
  /// The part of that which has been given back.
  [[nodiscard]] size_t free_bytes() const { return free_bytes_; }

 private:
  static constexpr size_t block_bytes = 32 * kib;
  static constexpr size_t kept_blocks = 16;
  using Block = std::unique_ptr<char[]>;

  [[nodiscard]] char* cut(size_t bytes);

  std::vector<Block> blocks_;
  size_t used_blocks_ = 0;
  size_t left_bytes_ = 0;
  std::vector<Block> large_pieces_;
  size_t cut_bytes_ = 0;
  /// For each class of sizes, a list that is linked through the pieces.
  std::array<char*, 256> free_{};
  size_t free_bytes_ = 0;
};

}  // namespace weir::state
