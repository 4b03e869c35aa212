#include "shard/archiver.hpp"

#include "base/log.hpp"
#include "shard/join.hpp"
#include "shard/object_names.hpp"
#include "shard/shard.hpp"

namespace weir::shard {
namespace {

constexpr auto retry_delay = std::chrono::seconds(2);
constexpr unsigned max_uploads = 4;

}  // namespace

Archiver::Archiver(Runtime& runtime, journal::Directory& directory, tier2::ObjectStore& store,
                   Ownership& ownership)
    : runtime_(runtime),
      directory_(directory),
      store_(store),
      ownership_(ownership),
      thread_(runtime.make_executor("weir-tier2", 1)),
      uploaders_(runtime.make_executor("weir-upload", max_uploads)) {}

void Archiver::add_shard(ShardPoint point) {
  const journal::Position position = point.position;
  tracks_.push_back({Checkpoints(store_, std::move(point)), position, {}, position.next_file});
}

void Archiver::start(std::span<const std::unique_ptr<Shard>> shards) {
  const RestorePoint latest = ownership_.latest();
  time_ = latest.time;
  needs_manifest_ = latest.sequence == 0;
  const std::scoped_lock lock(mutex_);
  shards_ = shards;
  begin_round(nullptr);
}

void Archiver::stop() {
  thread_->stop();
  uploaders_->stop();
}

void Archiver::request_round(uint64_t rounds_seen) {
  const std::scoped_lock lock(mutex_);
  if (rounds_seen == rounds_begun_) begin_round(nullptr);
}

void Archiver::wait_until_all_are_told() { const std::scoped_lock lock(mutex_); }

void Archiver::checkpoint(Callback<Status> done) {
  const std::scoped_lock lock(mutex_);
  begin_round(std::move(done));
}

void Archiver::retire(unsigned count, Callback<Status> done) {
  const std::scoped_lock lock(mutex_);
  begin_round(std::move(done));
  shards_ = shards_.first(std::min<size_t>(count, shards_.size()));
}

void Archiver::pin(Callback<Result<Pinned>> done) {
  checkpoint([this, done = std::move(done)](const Status& status) mutable {
    done(status.transform([this] {
      Pinned pinned{ownership_.latest(), pinned_.lock()};
      pinned.point.time = time_;
      if (!pinned.pin) pinned_ = pinned.pin = std::make_shared<bool>();
      return pinned;
    }));
  });
}

void Archiver::begin_round(Callback<Status> done) {
  ++rounds_begun_;
  const auto round = std::make_shared<Round>(holds_time_ ? Timestamp() : runtime_.wall_time(),
                                             std::vector<Sealed>(shards_.size()), std::move(done));
  const auto seal = [&](unsigned index, Callback<Status> sealed) {
    shards_[index]->seal_file(
        [round, index, sealed = std::move(sealed)](Result<Sealed> part) mutable {
          sealed(part.transform([&](Sealed& one) { round->shards[index] = std::move(one); }));
        });
  };
  join_all(shards_.size(), seal, [this, round, number = rounds_begun_](Status status) {
    thread_->post([this, round, number, status = std::move(status)] {
      if (!status) {
        // A journal has failed, and fails every later round too, so the changes are not missed.
        if (round->done) round->done(status);
        *round = {};
      }
      arrived_.emplace(number, std::move(*round));
      advance();
    });
  });
}

void Archiver::advance() {
  // Rounds end on different threads, and one overtakes another that waits for a retiring shard.
  const auto has_next = [this] { return arrived_.contains(rounds_absorbed_ + 1); };
  if (is_attempting_ || !has_next()) return;
  while (has_next()) absorb(std::move(arrived_.extract(++rounds_absorbed_).mapped()));
  if (!is_retrying_ || !waiting_.empty()) attempt(true);
}

void Archiver::absorb(Round round) {
  for (size_t index = 0; index < round.shards.size(); ++index) {
    auto& [position, changes] = round.shards[index];
    Track& track = tracks_[index];
    for (auto file = track.position.next_file; file < position.next_file; file = file.next()) {
      unstored_.insert(file);
      needs_manifest_ = true;
    }
    track.position = position;
    track.changes.add(std::move(changes));
  }
  if (round.time != Timestamp()) time_ = round.time;
  if (round.done) waiting_.push_back(std::move(round.done));
}

void Archiver::attempt(bool may_release_reserve) {
  is_attempting_ = true;
  upload([this, may_release_reserve](const Status& uploaded) {
    const Status status = uploaded.and_then([this] { return publish(); }).and_then([this] {
      return remove_local_files();
    });
    if (status || status.error().code != ErrorCode::disk_full || !may_release_reserve)
      return finish(status);
    directory_.release_reserve();
    attempt(false);
  });
}

void Archiver::upload(Callback<Status> done) {
  if (!needs_manifest_) return done(ownership_.status());
  uint32_t highest = 0;
  for (const Track& track : tracks_) highest = std::max(highest, track.position.next_file.number);
  Status allowed = ownership_.confirm().and_then([&] { return ownership_.reserve(highest); });
  if (!allowed) return done(std::move(allowed));

  const std::vector<journal::FileId> files(unstored_.begin(), unstored_.end());
  // A store that is down may be slow to say so, and must not be waited for once for each file.
  const auto has_failed = std::make_shared<std::atomic<bool>>();
  const auto put = [&](unsigned index, Callback<Status> ended) {
    uploaders_->post([this, file = files[index], has_failed, ended = std::move(ended)]() mutable {
      const bool is_tried = !*has_failed;
      Status status;
      if (is_tried) status = store_.put_file(object_name(file), directory_.path_of(file));
      if (!status) *has_failed = true;
      thread_->post([this, file, is_tried, status, ended = std::move(ended)]() mutable {
        if (is_tried && status) {
          unstored_.erase(file);
          directory_.backlog().note_stored(file);
        }
        ended(std::move(status));
      });
    });
  };
  join_all(files.size(), put, std::move(done));
}

Status Archiver::publish() {
  if (!needs_manifest_) return {};
  std::vector<ShardPoint> shards;
  for (Track& track : tracks_) {
    if (track.position.next_file != track.checkpoints.point().position.next_file) {
      // The manifest names a file that exists, so that recovery can tell when the newest is lost.
      WEIR_TRY(directory_.create(track.position.next_file));
      WEIR_TRY(track.checkpoints.extend(track.position, track.changes));
      track.changes = {};
    }
    shards.push_back(track.checkpoints.point());
  }
  WEIR_TRY(ownership_.publish(time_, std::move(shards)));
  needs_manifest_ = false;
  // What this leaves behind is only litter, and the next manifest tries again.
  if (pinned_.expired()) {
    for (Track& track : tracks_) std::ignore = track.checkpoints.remove_replaced();
  }
  return {};
}

Status Archiver::remove_local_files() {
  std::vector<journal::FileId> files;
  for (const Track& track : tracks_) {
    for (auto file = track.next_to_remove; file < track.position.next_file; file = file.next())
      files.push_back(file);
  }
  WEIR_TRY(directory_.remove(files));
  for (Track& track : tracks_) track.next_to_remove = track.position.next_file;
  return {};
}

void Archiver::finish(const Status& status) {
  is_attempting_ = false;
  if (!status && ownership_.status() && !std::exchange(is_retrying_, true)) {
    log::error("cannot move the journal to tier 2; it stays on the local disk until this works",
               {{"error", status.error().message}});
    thread_->post_after(retry_delay, [this] {
      is_retrying_ = false;
      if (!is_attempting_) attempt(true);
    });
  }
  for (Callback<Status>& done : std::exchange(waiting_, {})) done(status);
  advance();
}

}  // namespace weir::shard
