#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/buffer.hpp"
#include "journal/file_id.hpp"
#include "journal/format.hpp"

namespace weir::journal {

struct Record {
  RecordHeader header;
  ByteView entries;
};

/// Finds intact records in one file through a window of bounded size. Calls block.
class Scanner {
 public:
  /// Fills whole sectors, in memory that is aligned for direct I/O.
  using Read = std::function<Status(uint64_t position, std::span<char> into)>;

  Scanner(FileId id, uint32_t salt, uint64_t file_bytes, Read read)
      : id_(id),
        salt_(salt),
        size_(file_bytes - file_bytes % sector_bytes),
        read_(std::move(read)) {}

  [[nodiscard]] uint64_t size() const { return size_; }

  /// The bytes must lie within the file. The view lasts until the next call.
  [[nodiscard]] Result<ByteView> view(uint64_t position, size_t length);
  [[nodiscard]] Result<std::optional<Record>> record_at(uint64_t position);

 private:
  const FileId id_;
  const uint32_t salt_;
  const uint64_t size_;
  const Read read_;
  Buffer window_;
  uint64_t window_position_ = 0;
  size_t window_bytes_ = 0;
};

}  // namespace weir::journal
