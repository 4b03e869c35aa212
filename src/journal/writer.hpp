#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/runtime.hpp"
#include "journal/file_space.hpp"
#include "journal/format.hpp"
#include "journal/logical_clock.hpp"
#include "journal/tail_cache.hpp"

namespace weir::journal {

/// What all the journals of a server share.
struct Surroundings {
  Runtime& runtime;
  Directory& directory;
  TailCache& tail;
  LogicalClock& clock;
  size_t file_bytes;
};

/// Where a journal stands: enough to go on writing it, or to replay it from there.
struct Position {
  FileId next_file;
  ShardEpoch epoch;
  Sequence sequence;
  LogicalTime time;

  void fields(this auto& self, auto& visit) {
    visit(self.next_file.shard, self.next_file.number, self.epoch, self.sequence, self.time);
  }
};

/// Appends records for one shard. Not thread-safe: `owner` runs every call.
///
/// Entries gather in memory while the previous write is under way on the disk thread, and go out
/// as one write and one sync the moment that it ends.
class Writer {
 public:
  /// `on_progress` is called whenever `durable`, `failure` or the answer of `make_room` may have
  /// changed.
  Writer(const Surroundings& surroundings, Executor& owner, Executor& disk_thread, Position start,
         std::function<void()> on_progress);

  /// Prepares one record to take entries of `bytes` in all, their headers included. They are
  /// written only after a `flush`, or `flush_later`.
  [[nodiscard]] Room make_room(size_t bytes, Priority priority);
  /// Why `make_room` refused.
  [[nodiscard]] Error refusal() const;

  struct Entry {
    /// The caller fills this before it returns to its executor.
    char* body;
    Location location;
  };
  /// Adds an entry within the room just made. Entries that share room are atomic.
  [[nodiscard]] Entry add(EntryType type, size_t body_bytes);
  /// The stamp of the entries added since room was made.
  [[nodiscard]] const Stamp& stamp() const { return stamp_; }

  /// Writes the entries added so far as soon as the disk is free.
  void flush();
  /// For entries that nobody is waiting for: they go with the next write, or after a few
  /// milliseconds.
  void flush_later();

  /// The file that takes the next entry, and the bytes that it has so far.
  [[nodiscard]] FileId file() const { return space_.id(); }
  [[nodiscard]] uint64_t file_bytes() const {
    return block_ ? block_->position + filled_ : file_header_bytes;
  }
  [[nodiscard]] bool is_file_empty() const { return block_ == nullptr; }
  /// Ends the file, which must not be empty. It is complete once the returned sequence is durable.
  [[nodiscard]] Position seal();

  /// The record that holds the latest entry.
  [[nodiscard]] Sequence last() const { return last_; }
  [[nodiscard]] Sequence durable() const { return durable_; }
  /// Set for good by a failed write or sync. Records after `durable` may or may not be stored.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  /// Whole sectors of one block that hold whole records.
  struct Run {
    std::shared_ptr<File> file;
    std::shared_ptr<Block> block;
    size_t begin;
    size_t records_end;
    Sequence last;
    /// Holds just a marker, whose purpose is to follow a sync; it also ends the file.
    bool seals;

    [[nodiscard]] size_t end() const { return round_up(records_end, sector_bytes); }
  };

  void make_block_room(size_t bytes);
  void open_record();
  void close_record();
  void close_run(bool seals = false);
  void add_marker();

  void start_write();
  /// How many bytes of zeros are to follow the runs that are being written.
  [[nodiscard]] size_t plan_blanks();
  /// Runs on the disk thread.
  [[nodiscard]] static Status write(const std::vector<Run>& runs, size_t blanks);
  void on_written(const Status& status);
  void mark_when_idle();

  const Surroundings surroundings_;
  Executor& owner_;
  Executor& disk_thread_;
  const ShardEpoch epoch_;
  const std::function<void()> on_progress_;
  FileSpace space_;

  std::shared_ptr<Block> block_;
  size_t filled_ = 0;
  size_t run_begin_ = 0;
  std::optional<size_t> record_begin_;
  size_t room_bytes_ = 0;
  Stamp stamp_;
  Sequence last_;
  /// The last record that holds entries and not just a marker.
  Sequence last_with_entries_;

  std::deque<Run> queued_;
  size_t queued_bytes_ = 0;
  /// Belongs to the disk thread while it is not empty.
  std::vector<Run> writing_;
  /// Where the zeros end that were last written to the current file.
  uint64_t blank_end_ = 0;
  /// The last record that is to be written without delay.
  Sequence flushed_;
  bool write_scheduled_ = false;
  bool late_flush_scheduled_ = false;
  bool idle_check_scheduled_ = false;

  Sequence durable_;
  // A failed sync may have dropped dirty pages, so a later success proves nothing.
  std::optional<Error> failure_;
};

}  // namespace weir::journal
