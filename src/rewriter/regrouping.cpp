#include "rewriter/regrouping.hpp"

#include <algorithm>

#include "base/bytes.hpp"

namespace weir::rewriter {
namespace {

/// About a tenth of what one core compresses.
constexpr double heavy_bytes_per_second = 32 * mib;

}  // namespace

void Regrouping::note(Instant now, uint64_t appended_bytes,
                      std::vector<journal::FileId> local_files) {
  const std::chrono::duration<double> elapsed = now - std::exchange(last_noted_, now);
  const uint64_t new_bytes = appended_bytes - std::exchange(appended_bytes_, appended_bytes);
  is_ingest_heavy_ = static_cast<double>(new_bytes) > heavy_bytes_per_second * elapsed.count();
  if (local_files != latest_.local_files) {
    latest_ = {now, appended_bytes, latest_.appended_bytes, std::move(local_files)};
    waiting_.push_back(latest_);
  }
  for (; !waiting_.empty() && now - waiting_.front().time >= settings_.delay;
       waiting_.pop_front()) {
    if (!ripe_) ripe_since_ = now;
    ripe_ = std::move(waiting_.front());
  }
}

bool Regrouping::is_due() const {
  if (!ripe_) return false;
  if (last_noted_ - ripe_since_ >= settings_.max_delay) return true;
  return !is_ingest_heavy_ && ripe_->appended_bytes - done_bytes_ >= settings_.least_bytes;
}

bool Regrouping::takes(journal::FileId object) const {
  const auto first_local =
      std::ranges::lower_bound(ripe_->local_files, journal::FileId{object.shard});
  return first_local == ripe_->local_files.end() || object < *first_local;
}

void Regrouping::catch_up() {
  done_bytes_ = ripe_->earlier_bytes;
  ripe_.reset();
}

}  // namespace weir::rewriter
