#include "kafka/inbox.hpp"

#include <algorithm>

#include "kafka_wire/frame.hpp"

namespace weir::kafka {

namespace {

using kafka_wire::frame_length_bytes;

/// Reading this far past a large frame finds the next one's length, and leaves little to copy.
constexpr size_t lookahead_bytes = 512;
constexpr size_t least_room_bytes = 2 * kib;
constexpr size_t max_trusted_bytes = 4 * mib;
/// A request starts with the key of its API.
constexpr int16_t produce_key = 0;

}  // namespace

std::optional<size_t> Inbox::claimed_bytes() const {
  if (end_ - begin_ < frame_length_bytes) return std::nullopt;
  return load_big_endian<uint32_t>(block_->bytes.get() + begin_);
}

std::optional<ByteView> Inbox::frame() const {
  const auto claimed = claimed_bytes();
  if (!claimed || end_ - begin_ < frame_length_bytes + *claimed) return std::nullopt;
  return ByteView(block_->bytes.get() + begin_ + frame_length_bytes, *claimed);
}

Pin Inbox::pop() {
  const size_t size = frame_length_bytes + *claimed_bytes();
  largest_frame_bytes_ = std::max(largest_frame_bytes_, size);
  begin_ += size;
  return block_;
}

std::span<char> Inbox::room() {
  if (begin_ == end_ && block_.use_count() == 1) begin_ = end_ = 0;
  const auto claimed = claimed_bytes();
  const size_t frame_bytes = claimed ? frame_length_bytes + *claimed : 0;
  if (!block_suits(frame_bytes) && !change_block(frame_bytes)) return {};
  const size_t wanted = std::max(frame_bytes + lookahead_bytes, BlockPool::small_bytes);
  return {block_->bytes.get() + end_, std::min(block_->size, begin_ + wanted) - end_};
}

bool Inbox::block_suits(size_t frame_bytes) const {
  if (!block_) return false;
  if (frame_bytes > BlockPool::small_bytes) return begin_ == 0 && end_ < block_->size;
  if (block_->size > BlockPool::small_bytes) return false;
  return begin_ + std::max(frame_bytes, least_room_bytes) <= block_->size;
}

bool Inbox::change_block(size_t frame_bytes) {
  const size_t arrived = end_ - begin_;
  size_t size = BlockPool::small_bytes;
  if (frame_bytes > size) {
    // A claimed length is believed only as far as real bytes back it: those of this frame, or of an
    // earlier one. So a steady producer's frames are received in place, and a lie costs little.
    const size_t earned = 4 * std::max(arrived, std::min(largest_frame_bytes_, max_trusted_bytes));
    size = std::clamp(earned, size, frame_bytes + lookahead_bytes);
  }
  const bool may_be_write =
      arrived < frame_length_bytes + sizeof(produce_key) ||
      load_big_endian<int16_t>(block_->bytes.get() + begin_ + frame_length_bytes) == produce_key;
  using enum ConnectionMemory::Purpose;
  std::shared_ptr<Block> next = pool_.take(size, ConnectionMemory::share_for(frame_bytes),
                                           block_.get(), may_be_write ? write : other);
  if (!next && begin_ > 0) next = pool_.take(BlockPool::small_bytes);
  if (!next) return false;
  if (block_) std::copy_n(block_->bytes.get() + begin_, arrived, next->bytes.get());
  block_ = std::move(next);
  begin_ = 0;
  end_ = arrived;
  return true;
}

}  // namespace weir::kafka
