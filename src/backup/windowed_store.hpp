#pragma once

#include <list>

#include "backup/read_only_store.hpp"
#include "base/buffer.hpp"

namespace weir::backup {

/// Turns small reads that lie close together into few large ones. Not thread-safe.
class WindowedStore final : public ReadOnlyStore {
 public:
  static constexpr size_t wide_bytes = 4 * mib;
  static constexpr size_t narrow_bytes = 64 * kib;
  static constexpr size_t window_count = 3;

  using ReadOnlyStore::ReadOnlyStore;

  /// For the reads that follow.
  void set_window_bytes(size_t bytes) { window_bytes_ = bytes; }

  Status read(const std::string& name, uint64_t position, std::span<char> into) override;

 private:
  struct Window {
    std::string name;
    uint64_t position = 0;
    uint64_t end = 0;
    /// Where the bytes end that could be read.
    uint64_t filled_end = 0;
    Buffer buffer;
  };

  const Window& window_at(const std::string& name, uint64_t position);

  size_t window_bytes_ = wide_bytes;
  /// The one used last comes first.
  std::list<Window> windows_{window_count};
};

}  // namespace weir::backup
