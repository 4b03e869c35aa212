#include "journal/backlog.hpp"

#include <utility>

#include "base/log.hpp"

namespace weir::journal {

void Backlog::set_limit(uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  limit_bytes_ = bytes;
  review();
}

void Backlog::add(FileId file, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  files_[file] = {bytes};
  review();
}

void Backlog::note_stored(FileId file) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = files_.find(file); found != files_.end()) found->second.is_stored = true;
  review();
}

void Backlog::remove(FileId file) {
  const std::scoped_lock lock(mutex_);
  files_.erase(file);
  review();
}

void Backlog::review() {
  uint64_t total_bytes = 0;
  uint64_t unstored_bytes = 0;
  for (const auto& [file, sealed] : files_) {
    total_bytes += sealed.bytes;
    if (!sealed.is_stored) unstored_bytes += sealed.bytes;
  }
  // Files leave together, once the last of them is stored. With all the room taken, a writer would
  // wait for that; this way it waits for one file at a time.
  is_full_ = total_bytes > limit_bytes_ || unstored_bytes > limit_bytes_ / 2;
  if (is_full_ && !std::exchange(has_warned_, true)) {
    log::warning(
        "tier 2 is behind, so writes wait for it; --local-storage says by how much it may be",
        {{"backlog_bytes", total_bytes}});
  } else if (unstored_bytes == 0 && !is_full_ && std::exchange(has_warned_, false)) {
    log::info("tier 2 has caught up");
  }
}

}  // namespace weir::journal
