#include "shard/archiver.hpp"

#include "base/log.hpp"
#include "shard/object_names.hpp"

namespace weir::shard {
namespace {

constexpr auto retry_delay = std::chrono::seconds(2);

}  // namespace

Archiver::Archiver(Executor& executor, journal::Directory& directory, tier2::ObjectStore& store,
                   Checkpoints checkpoints)
    : executor_(executor),
      directory_(directory),
      store_(store),
      checkpoints_(std::move(checkpoints)),
      next_to_store_(checkpoints_.position().next_file),
      next_to_remove_(next_to_store_) {}

void Archiver::submit(const journal::Position& position, std::vector<PartitionImage> changes) {
  executor_.post([this, position, changes = std::move(changes)]() mutable {
    pending_position_ = position;
    for (PartitionImage& image : changes) pending_changes_[image.key] = std::move(image.state);
    if (!is_retrying_) std::ignore = attempt();
  });
}

void Archiver::flush(Callback<Status> done) {
  executor_.post([this, done = std::move(done)]() mutable { done(attempt()); });
}

Status Archiver::attempt() {
  Status status = archive();
  if (!status && status.error().code == ErrorCode::disk_full) {
    directory_.release_reserve();
    status = archive();
  }
  if (!status && !std::exchange(is_retrying_, true)) {
    log::error("cannot move the journal to tier 2; it stays on the local disk until this works",
               {{"shard", next_to_store_.shard}, {"error", status.error().message}});
    executor_.post_after(retry_delay, [this] {
      is_retrying_ = false;
      std::ignore = attempt();
    });
  }
  return status;
}

Status Archiver::archive() {
  if (pending_position_) {
    for (; next_to_store_ < pending_position_->next_file; next_to_store_ = next_to_store_.next()) {
      WEIR_TRY(store_.put_file(object_name(next_to_store_), directory_.path_of(next_to_store_)));
    }
    // The manifest names a file that exists, so that recovery can tell when the newest one is lost.
    WEIR_TRY(directory_.create(pending_position_->next_file));
    WEIR_TRY(checkpoints_.commit(*pending_position_, pending_changes_));
    pending_position_.reset();
    pending_changes_.clear();
  }
  for (; next_to_remove_ < next_to_store_; next_to_remove_ = next_to_remove_.next()) {
    WEIR_TRY(directory_.remove({next_to_remove_}));
  }
  return {};
}

}  // namespace weir::shard
