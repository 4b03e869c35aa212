#pragma once

#include <cstdlib>
#include <memory>
#include <span>

namespace weir {

/// Uninitialised memory, aligned for direct I/O. A large buffer asks for huge pages, which spares
/// page faults when it is filled and page pinning when it is written to disk.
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

}  // namespace weir
