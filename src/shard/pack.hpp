#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

/// The format of a compressed pack: a table, then index pages and batches in zstd frames. Extents
/// give positions in the bytes as they were before compression.
namespace weir::shard {

/// Index pages have the positions from here on. Kept apart from the batches, they can be walked
/// without reading history.
constexpr uint32_t pack_pages_position = uint32_t{1} << 31;

/// Where a pack's frames are.
class PackTable {
 public:
  /// A frame, and the positions that it holds.
  struct Block {
    uint64_t position = 0;
    size_t bytes = 0;
    uint64_t stored_position = 0;
    size_t stored_bytes = 0;
  };

  /// How much of a pack's start `measure` needs.
  static constexpr size_t prefix_bytes = 8;
  /// The size of the table that starts with `prefix`.
  [[nodiscard]] static Result<size_t> measure(ByteView prefix, std::string_view name);
  [[nodiscard]] static Result<PackTable> parse(ByteView stored, uint32_t number,
                                               std::string_view name);

  /// Nothing if the pack has no such position.
  [[nodiscard]] std::optional<Block> block_at(uint64_t position) const;

  [[nodiscard]] uint64_t batch_bytes() const { return batch_bytes_; }
  [[nodiscard]] uint64_t page_bytes() const { return page_bytes_; }
  [[nodiscard]] uint64_t stored_bytes() const { return starts_.back(); }
  /// Covers all that follows the table.
  [[nodiscard]] uint32_t frames_checksum() const { return frames_checksum_; }
  [[nodiscard]] size_t memory_bytes() const {
    return sizeof(PackTable) + starts_.size() * sizeof(uint32_t);
  }

 private:
  uint64_t batch_bytes_ = 0;
  uint64_t page_bytes_ = 0;
  uint32_t frames_checksum_ = 0;
  /// Of the pages' frames, then of the batches', and last the end of the pack.
  std::vector<uint32_t> starts_;
};

/// False unless the frame fills `into` exactly. Thread-safe.
[[nodiscard]] bool decompress_block(ByteView frame, std::span<char> into);

/// Makes one pack, compressing as it goes. Not thread-safe.
class PackWriter {
 public:
  /// These return the position.
  [[nodiscard]] uint32_t add_batch(ByteView bytes);
  [[nodiscard]] uint32_t add_page(ByteView bytes);

  /// Before compression.
  [[nodiscard]] uint64_t added_bytes() const { return batches_.bytes + pages_.bytes; }
  /// Of the blocks that are complete.
  [[nodiscard]] size_t compressed_bytes() const {
    return batches_.frames.size() + pages_.frames.size();
  }

  [[nodiscard]] Bytes finish(uint32_t number) &&;

 private:
  struct Section {
    uint64_t bytes = 0;
    /// What is in no frame yet.
    Bytes pending;
    Bytes frames;
    std::vector<uint32_t> frame_sizes;

    uint32_t add(ByteView more, size_t block_bytes);
    void compress(ByteView block);
  };

  Section batches_;
  Section pages_;
};

}  // namespace weir::shard
