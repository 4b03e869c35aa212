#include "journal/file_space.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"
#include "journal/format.hpp"

namespace weir::journal {
namespace {

constexpr auto attempt_interval = std::chrono::milliseconds(250);
constexpr auto backlog_check_interval = std::chrono::milliseconds(5);

}  // namespace

Error explain_shortage(const Error& cause) {
  if (cause.code != ErrorCode::disk_full) {
    return {ErrorCode::unavailable, "the journal cannot grow: " + cause.message};
  }
  return {ErrorCode::disk_full,
          fmt::format("the disk is full ({}); free space on it or enlarge it, and writes resume by "
                      "themselves",
                      cause.message)};
}

FileSpace::FileSpace(Runtime& runtime, Directory& directory, Executor& owner, Executor& disk_thread,
                     size_t step_bytes, std::function<void()> on_progress)
    : runtime_(runtime),
      directory_(directory),
      owner_(owner),
      disk_thread_(disk_thread),
      step_bytes_(step_bytes),
      on_progress_(std::move(on_progress)) {}

void FileSpace::start_file(FileId id) {
  directory_.backlog().remove(id);
  id_ = id;
  file_.reset();
  allocated_bytes_ = 0;
}

Room FileSpace::claim(uint64_t bytes, Priority priority) {
  if (!shortage_) [[likely]] {
    if (priority == Priority::user && directory_.backlog().is_full()) return wait_for_backlog();
    if (bytes + step_bytes_ / 2 > allocated_bytes_) grow(bytes);
    return bytes <= allocated_bytes_ ? Room::ready : Room::pending;
  }
  const bool may_use_reserve =
      priority == Priority::server ||
      (priority == Priority::coordinator && !directory_.is_reserve_half_spent());
  if (may_use_reserve && bytes <= allocated_bytes_) return Room::ready;
  if (runtime_.now() < next_attempt_ && (!may_use_reserve || exhausted_)) return Room::refused;
  grow(may_use_reserve ? bytes : 0);
  return Room::pending;
}

Room FileSpace::wait_for_backlog() {
  if (!std::exchange(awaits_backlog_, true)) {
    owner_.post_after(backlog_check_interval, [this] {
      awaits_backlog_ = false;
      on_progress_();
    });
  }
  return Room::pending;
}

void FileSpace::grow(uint64_t needed_bytes) {
  if (std::exchange(growing_, true)) return;
  disk_thread_.post(
      [this, id = id_, needed_bytes, from = std::max(needed_bytes, allocated_bytes_)] {
        owner_.post([this, id, needed_bytes, growth = allocate(id, from)]() mutable {
          on_grown(id, needed_bytes, std::move(growth));
        });
      });
}

FileSpace::Growth FileSpace::allocate(FileId id, uint64_t needed_bytes) const {
  Growth growth;
  const auto allocate_to = [&](uint64_t bytes) -> Status {
    bytes = round_up(std::max<uint64_t>(bytes, file_header_bytes), sector_bytes);
    WEIR_TRY(directory_.create(id));
    WEIR_LET(file, directory_.open(id));
    WEIR_TRY(file->allocate(bytes));
    growth.file = file;
    growth.allocated_bytes = bytes;
    return {};
  };
  const Status ample =
      directory_.hold_reserve().and_then([&] { return allocate_to(needed_bytes + step_bytes_); });
  if (!ample) {
    growth.shortage = explain_shortage(ample.error());
    directory_.release_reserve();
    // A failure here shows as no growth, and `shortage` already says why.
    std::ignore = allocate_to(needed_bytes);
  }
  return growth;
}

void FileSpace::on_grown(FileId id, uint64_t needed_bytes, Growth growth) {
  growing_ = false;
  if (growth.shortage && !shortage_) {
    log::error("refusing writes", {{"shard", id.shard}, {"error", growth.shortage->message}});
  } else if (shortage_ && !growth.shortage) {
    log::info("accepting writes again", {{"shard", id.shard}});
  }
  shortage_ = std::move(growth.shortage);
  exhausted_ = growth.allocated_bytes < needed_bytes;
  next_attempt_ = runtime_.now() + attempt_interval;
  if (id == id_ && growth.file) {
    file_ = std::move(growth.file);
    if (shortage_)
      directory_.spend_reserve(growth.allocated_bytes -
                               std::min(growth.allocated_bytes, allocated_bytes_));
    allocated_bytes_ = std::max(allocated_bytes_, growth.allocated_bytes);
  }
  on_progress_();
}

}  // namespace weir::journal
