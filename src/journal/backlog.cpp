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
  set(file, {bytes, bytes});
}

void Backlog::note_stored(FileId file) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = files_.find(file); found != files_.end())
    set(file, {found->second.bytes, 0});
}

void Backlog::remove(FileId file) {
  const std::scoped_lock lock(mutex_);
  set(file, {});
  files_.erase(file);
}

void Backlog::set(FileId file, Size size) {
  const Size before = std::exchange(files_[file], size);
  total_.bytes += size.bytes - before.bytes;
  total_.unstored_bytes += size.unstored_bytes - before.unstored_bytes;
  review();
}

void Backlog::review() {
  const auto [total_bytes, unstored_bytes] = total_;
  // Files leave together, once the last of them is stored. With all the room taken, a writer would
  // wait for that; this way it waits for one file at a time.
  is_full_ = total_bytes > limit_bytes_ || unstored_bytes > limit_bytes_ / 2;
  if (is_full_ && !std::exchange(has_warned_, true)) {
    log::warning("tier 2 is behind by as much as --local-storage allows, so writes wait for it",
                 {{"backlog_bytes", total_bytes}});
  } else if (unstored_bytes == 0 && !is_full_ && std::exchange(has_warned_, false)) {
    log::info("tier 2 has caught up");
  }
}

}  // namespace weir::journal
