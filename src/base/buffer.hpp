#pragma once

#include <cstdlib>
#include <memory>
#include <mutex>
#include <vector>

namespace weir {

/// Uninitialised memory, aligned for direct I/O if it holds a sector. A large buffer asks for huge
/// pages, which spares page faults when it is filled and page pinning when it is written to disk.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);

  [[nodiscard]] char* data() const { return data_.get(); }
  [[nodiscard]] size_t size() const { return data_ ? data_.get_deleter().bytes : 0; }

 private:
  struct Release {
    size_t bytes;
    void operator()(char* data) const;
  };
  std::unique_ptr<char, Release> data_;
};

/// Lends buffers, and keeps large ones that come back, because fresh memory has to be faulted in
/// and zeroed. Thread-safe.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  explicit BufferPool(size_t max_spare_bytes) : max_spare_bytes_(max_spare_bytes) {}

  /// Of `bytes` or up to twice that.
  [[nodiscard]] std::shared_ptr<const Buffer> take(size_t bytes);

  /// How many spares have exactly this size.
  [[nodiscard]] size_t spare_count(size_t bytes);
  /// Faults in a new spare, unless the pool would not keep it. Slow.
  [[nodiscard]] bool add_spare(size_t bytes);

 private:
  void give_back(Buffer buffer);

  const size_t max_spare_bytes_;
  std::mutex mutex_;
  /// The one that came back last is last.
  std::vector<Buffer> spares_;
  size_t spare_bytes_ = 0;
};

}  // namespace weir
