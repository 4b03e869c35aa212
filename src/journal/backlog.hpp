#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "journal/file_id.hpp"

namespace weir::journal {

/// The sealed journal files that are still on the local disk, and whether users' writes must wait
/// for tier 2 to take some. No call blocks. Thread-safe.
class Backlog {
 public:
  /// There is none until this is called.
  void set_limit(uint64_t bytes);

  /// The file is final, at this size.
  void add(FileId file, uint64_t bytes);
  /// Tier 2 has the file, which stays until a manifest covers it.
  void note_stored(FileId file);
  void remove(FileId file);

  [[nodiscard]] bool is_full() const { return is_full_.load(std::memory_order_relaxed); }

 private:
  struct Size {
    uint64_t bytes = 0;
    uint64_t unstored_bytes = 0;
  };

  void set(FileId file, Size size);
  void review();

  std::mutex mutex_;
  uint64_t limit_bytes_ = UINT64_MAX;
  std::map<FileId, Size> files_;
  Size total_;
  std::atomic<bool> is_full_ = false;
  bool has_warned_ = false;
};

}  // namespace weir::journal
