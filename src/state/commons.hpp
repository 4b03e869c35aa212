#pragma once

#include <atomic>
#include <mutex>

#include "state/account.hpp"
#include "state/disk_cache.hpp"
#include "state/store.hpp"

namespace weir::state {

/// What all shelves share. Thread-safe.
class Commons {
 public:
  Commons(MemoryBudget& memory, const Store::Options& options);

  void add_resident(ptrdiff_t bytes);
  [[nodiscard]] size_t resident_bytes() const { return resident_bytes_; }
  /// What the shelves may take: the cache, once it is open, needs some of the share.
  [[nodiscard]] size_t limit_bytes() const {
    return share_bytes_ - (disk.is_open() ? disk_share_of(share_bytes_) : 0);
  }
  [[nodiscard]] bool is_far_over_limit() const { return resident_bytes() > limit_bytes() / 4 * 5; }

  [[nodiscard]] Snapshot snapshot();
  void publish(Version version);
  /// Forgets the snapshots that have ended, and gives those who are left.
  std::shared_ptr<const Readers> count_readers();
  /// Sets `readers` to the last count, and says whether that changed it. Cheap if not.
  bool refresh(std::shared_ptr<const Readers>& readers);

  /// Throws if a commit was only partly applied, after which nothing can be trusted.
  void check_intact() const;

  DiskCache disk;
  std::atomic<bool> is_broken = false;

 private:
  static size_t disk_share_of(size_t bytes) { return bytes / 2; }
  void recount();

  const size_t share_bytes_;
  std::atomic<size_t> resident_bytes_ = 0;
  std::mutex account_mutex_;
  Account account_;

  std::mutex readers_mutex_;
  Snapshot published_;
  std::vector<std::pair<Version, std::weak_ptr<const void>>> earlier_;
  std::shared_ptr<const Readers> readers_;
  std::atomic<const Readers*> latest_readers_;
};

}  // namespace weir::state
