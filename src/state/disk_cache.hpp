#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include <filesystem>
#include "base/memory.hpp"
#include "state/chain.hpp"
#include "state/gaps.hpp"

namespace weir::state {

/// The chains that do not fit in memory, in RocksDB. It has no files until the first write. Only an
/// *image* of them outlives it, and any failure removes that. Any thread may read, and one at a
/// time may write. Failures are thrown.
class DiskCache {
 public:
  /// Removes what an earlier run left in `directory`, but for its image.
  DiskCache(std::string directory, MemoryBudget& memory, size_t memory_bytes);
  ~DiskCache();

  [[nodiscard]] bool is_open() const { return is_open_; }

  [[nodiscard]] Chain get(Place place, ByteView key) const;
  /// Walks a stretch that has an end, until `visit` gives false. Returns how many of RocksDB's own
  /// marks of erasure came before the first key.
  size_t walk(Place place, const Stretch& stretch,
              absl::FunctionRef<bool(ByteView key, const Chain&)> visit) const;

  struct Entry {
    Bytes key;
    /// Empty to erase the key, and absent to leave it.
    std::optional<Bytes> chain;
  };
  void write(Place place, const std::vector<Entry>& entries);
  void drop(Place place);
  /// Moves what can still be read to new files, and removes the old ones. Only that leaves nothing
  /// behind: RocksDB's lists of files have keys in them too.
  void rewrite(const Readers& readers);

  /// Makes an image of all that it has, with a note. Once kept, that takes the last one's place.
  void prepare_image(ByteView note);
  void keep_image();
  void discard_image();
  /// Call it before any write. If there is an image, and `accepts` its note, it starts with that.
  bool open_image(absl::FunctionRef<bool(ByteView note)> accepts);

 private:
  struct Files;
  void adopt(std::shared_ptr<Files> opened);
  [[nodiscard]] std::shared_ptr<Files> files() const;
  [[nodiscard]] std::shared_ptr<Files> create(bool is_from_image = false);

  const std::filesystem::path directory_;
  MemoryBudget& memory_;
  const size_t memory_bytes_;
  Reservation reservation_;
  unsigned generation_ = 0;
  std::atomic<bool> is_open_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<Files> files_;
};

}  // namespace weir::state
