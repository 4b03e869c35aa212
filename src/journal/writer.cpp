#include "journal/writer.hpp"

#include <algorithm>
#include <array>

namespace weir::journal {
namespace {

constexpr size_t max_allocation_step_bytes = 16 * mib;
/// Bounds the memory of a shard's unwritten records, and how long one write can take.
constexpr size_t max_queued_bytes = 8 * mib;
/// The padding of the run before, that of the entry's own, an idle marker and a sealing marker.
constexpr size_t slack_bytes = 4 * sector_bytes;
constexpr auto late_flush_delay = std::chrono::milliseconds(10);
constexpr auto idle_delay = std::chrono::milliseconds(100);
/// A sync after a write to space that was only allocated must store the file's metadata too, which
/// doubles its time. So a small write is followed by zeros, which the next ones overwrite.
constexpr size_t max_small_write_bytes = 32 * kib;
constexpr size_t blank_bytes = 256 * kib;

}  // namespace

Writer::Writer(const Surroundings& surroundings, Executor& owner, Executor& disk_thread,
               Position start, std::function<void()> on_progress)
    : surroundings_(surroundings),
      owner_(owner),
      disk_thread_(disk_thread),
      epoch_(start.epoch),
      on_progress_(std::move(on_progress)),
      space_(surroundings.runtime, surroundings.directory, owner, disk_thread,
             std::min(surroundings.file_bytes, max_allocation_step_bytes), on_progress_),
      stamp_{start.time},
      last_(start.sequence),
      durable_(start.sequence) {
  space_.start_file(start.next_file);
}

Room Writer::make_room(size_t bytes, Priority priority) {
  if (failure_) [[unlikely]]
    return Room::refused;
  if (queued_bytes_ >= max_queued_bytes) return Room::pending;
  const size_t record_bytes = sizeof(RecordHeader) + bytes;
  const Room room = space_.claim(file_bytes() + record_bytes + slack_bytes, priority);
  if (room != Room::ready) return room;

  make_block_room(record_bytes);
  // Joining a record that is older than another shard's, or than a cut, would place these entries
  // before something that their writer may already have seen.
  if (record_begin_ && surroundings_.clock.latest() != stamp_.time) close_record();
  if (!record_begin_) open_record();
  last_with_entries_ = last_;
  room_bytes_ = bytes;
  return Room::ready;
}

Error Writer::refusal() const {
  if (!failure_) return space_.refusal();
  return {ErrorCode::unavailable, "the journal has failed: " + failure_->message};
}

Writer::Entry Writer::add(EntryType type, size_t body_bytes) {
  const size_t bytes = entry_header_bytes + body_bytes;
  WEIR_ASSERT(record_begin_ && bytes <= room_bytes_);
  room_bytes_ -= bytes;

  char* const entry = block_->buffer->data() + filled_;
  const auto length = static_cast<uint32_t>(body_bytes);
  std::memcpy(entry, &type, sizeof type);
  std::memcpy(entry + sizeof type, &length, sizeof length);
  const auto position = static_cast<uint32_t>(file_bytes() + entry_header_bytes);
  filled_ += bytes;
  block_->filled_bytes.store(filled_, std::memory_order_release);
  return {entry + entry_header_bytes, {file(), position, length}};
}

Position Writer::seal() {
  WEIR_ASSERT(block_ != nullptr);
  close_run();
  add_marker();
  close_run(true);
  surroundings_.directory.backlog().add(file(), file_bytes());
  block_.reset();
  blank_end_ = 0;
  space_.start_file(file().next());
  return {file(), epoch_, last_, stamp_.time};
}

void Writer::make_block_room(size_t bytes) {
  if (block_ && filled_ + bytes <= block_->capacity_bytes()) [[likely]]
    return;
  close_run();
  block_ = surroundings_.tail.add(file(), static_cast<uint32_t>(file_bytes()), bytes);
  filled_ = run_begin_ = 0;
}

void Writer::open_record() {
  record_begin_ = filled_;
  filled_ += sizeof(RecordHeader);
  last_ = last_ + 1;
  stamp_ = {surroundings_.clock.tick(), surroundings_.runtime.wall_time()};
}

void Writer::close_record() {
  char* const record = block_->buffer->data() + *record_begin_;
  const ByteView entries(record + sizeof(RecordHeader), block_->buffer->data() + filled_);
  // The checksum is finished in `start_write`, when `durable` is known.
  const RecordHeader header{.checksum = crc32c(entries, surroundings_.directory.salt()),
                            .entries_bytes = static_cast<uint32_t>(entries.size()),
                            .shard = file().shard,
                            .epoch = epoch_,
                            .sequence = last_,
                            .time = stamp_.time,
                            .arrival = stamp_.arrival};
  header.store(record);
  record_begin_.reset();
}

void Writer::close_run(bool seals) {
  if (!record_begin_) return;
  close_record();
  const Run& run = queued_.emplace_back(space_.file(), block_, run_begin_, filled_, last_, seals);
  // The next run starts a new sector, so no write ever touches one that holds acknowledged bytes.
  std::memset(block_->buffer->data() + filled_, 0, run.end() - filled_);
  filled_ = run_begin_ = run.end();
  queued_bytes_ += run.end() - run.begin;
}

void Writer::add_marker() {
  make_block_room(sizeof(RecordHeader));
  open_record();
  flush();
}

void Writer::flush() {
  flushed_ = last_;
  if (durable_ == last_ || !writing_.empty() || std::exchange(write_scheduled_, true)) return;
  // Appends that are already waiting on the executor get into the same write.
  owner_.post([this] {
    write_scheduled_ = false;
    start_write();
  });
}

void Writer::flush_later() {
  if (std::exchange(late_flush_scheduled_, true)) return;
  owner_.post_after(late_flush_delay, [this] {
    late_flush_scheduled_ = false;
    flush();
  });
}

void Writer::start_write() {
  if (!writing_.empty() || failure_ || flushed_ <= durable_) return;
  close_run();
  while (!queued_.empty()) {
    if (!writing_.empty() && (queued_.front().seals || writing_.back().seals)) break;
    const Run& run = writing_.emplace_back(std::move(queued_.front()));
    queued_.pop_front();
    queued_bytes_ -= run.end() - run.begin;
    for (size_t begin = run.begin; begin < run.records_end;) {
      char* const record = run.block->buffer->data() + begin;
      RecordHeader header = RecordHeader::load(record);
      header.durable = durable_;
      header.checksum = header.checksum_after(header.checksum);
      header.store(record);
      begin += header.record_bytes();
    }
  }
  if (writing_.empty()) return;
  disk_thread_.post([this, blanks = plan_blanks()] {
    owner_.post([this, status = write(writing_, blanks)] { on_written(status); });
  });
}

size_t Writer::plan_blanks() {
  const Run& last = writing_.back();
  if (last.block->file != file() || writing_.size() > 1 ||
      last.end() - last.begin > max_small_write_bytes) {
    return 0;
  }
  const uint64_t end = last.block->position + last.end();
  if (end < blank_end_) return 0;
  blank_end_ = std::clamp(space_.allocated_bytes(), end, end + blank_bytes);
  return blank_end_ - end;
}

Status Writer::write(const std::vector<Run>& runs, size_t blanks) {
  for (const Run& run : runs) {
    const ByteView bytes(run.block->buffer->data() + run.begin, run.end() - run.begin);
    WEIR_TRY(run.file->write(run.block->position + run.begin, bytes));
  }
  const Run& last = runs.back();
  alignas(sector_bytes) static std::array<char, blank_bytes> zeros;
  if (blanks > 0)
    WEIR_TRY(last.file->write(last.block->position + last.end(), {zeros.data(), blanks}));
  if (last.seals) WEIR_TRY(last.file->truncate(last.block->position + last.end()));
  return last.file->sync();
}

void Writer::on_written(const Status& status) {
  if (status) {
    durable_ = writing_.back().last;
    writing_.clear();
    start_write();
    mark_when_idle();
  } else {
    // The runs stay in memory: reads of durable batches may need index pages that lie in them.
    failure_ = status.error();
  }
  on_progress_();
}

void Writer::mark_when_idle() {
  if (last_with_entries_ != last_ || std::exchange(idle_check_scheduled_, true)) return;
  owner_.post_after(idle_delay, [this, seen = last_] {
    idle_check_scheduled_ = false;
    if (failure_ || durable_ != last_) return;
    if (last_ == seen) {
      add_marker();
    } else {
      mark_when_idle();
    }
  });
}

}  // namespace weir::journal
