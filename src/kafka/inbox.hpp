#pragma once

#include <optional>
#include <span>

#include "kafka/connection_memory.hpp"

namespace weir::kafka {

/// Cuts the bytes that a connection receives into frames, which stay where they were received.
class Inbox {
 public:
  explicit Inbox(BlockPool& pool) : pool_(pool) {}

  /// The length that the next frame claims, once that has arrived. A negative one reads as huge.
  [[nodiscard]] std::optional<size_t> claimed_bytes() const;
  /// The next frame without its length, once all of it has arrived.
  [[nodiscard]] std::optional<ByteView> frame() const;
  /// Moves past the next frame, and returns what keeps it valid.
  [[nodiscard]] Pin pop();

  /// Where to receive more, or nothing while memory is short. There must be no whole frame.
  [[nodiscard]] std::span<char> room();
  void received(size_t bytes) { end_ += bytes; }

  void clear() {
    block_.reset();
    begin_ = end_ = 0;
  }

  /// The memory that is held for bytes which have arrived and not been popped.
  [[nodiscard]] size_t waiting_bytes() const { return begin_ == end_ ? 0 : block_->size; }

 private:
  [[nodiscard]] bool block_suits(size_t frame_bytes) const;
  [[nodiscard]] bool change_block(size_t frame_bytes);

  BlockPool& pool_;
  std::shared_ptr<Block> block_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t largest_frame_bytes_ = 0;
};

}  // namespace weir::kafka
