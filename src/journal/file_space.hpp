#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/runtime.hpp"
#include "journal/directory.hpp"

namespace weir::journal {

/// Who may use the disk reserve once the disk is full.
enum class Priority {
  /// Not at all. They also wait while the backlog is full.
  user,
  /// Half of it. Commits and acknowledgements go on for as long as there is a backlog to read, and
  /// must not take the space in which to delete.
  coordinator,
  server,
};

enum class Room {
  ready,
  /// Ask again after the next notice of progress.
  pending,
  refused,
};

/// What to tell a writer who is refused because space could not be had.
[[nodiscard]] Error explain_shortage(const Error& cause);

/// Allocates a shard's current journal file ahead of its writer, so that a full disk refuses an
/// append before it has an offset and can never fail a write. `owner` runs every call.
class FileSpace {
 public:
  FileSpace(Runtime& runtime, Directory& directory, Executor& owner, Executor& disk_thread,
            size_t step_bytes, std::function<void()> on_progress);

  /// Moves on to a file that does not exist yet.
  void start_file(FileId id);

  /// Whether the file has its first `bytes` allocated; if not, starts on that.
  [[nodiscard]] Room claim(uint64_t bytes, Priority priority);
  /// Why the last claim was refused.
  [[nodiscard]] const Error& refusal() const { return *shortage_; }

  [[nodiscard]] FileId id() const { return id_; }
  [[nodiscard]] uint64_t allocated_bytes() const { return allocated_bytes_; }
  /// Set once a claim has been ready.
  [[nodiscard]] const std::shared_ptr<File>& file() const { return file_; }

 private:
  struct Growth {
    std::shared_ptr<File> file;
    uint64_t allocated_bytes = 0;
    std::optional<Error> shortage;
  };

  [[nodiscard]] Room wait_for_backlog();
  void grow(uint64_t needed_bytes);
  /// Runs on the disk thread.
  [[nodiscard]] Growth allocate(FileId id, uint64_t needed_bytes) const;
  void on_grown(FileId id, uint64_t needed_bytes, Growth growth);

  Runtime& runtime_;
  Directory& directory_;
  Executor& owner_;
  Executor& disk_thread_;
  const size_t step_bytes_;
  const std::function<void()> on_progress_;

  FileId id_;
  std::shared_ptr<File> file_;
  uint64_t allocated_bytes_ = 0;
  bool growing_ = false;
  bool awaits_backlog_ = false;
  /// Set while the disk cannot supply both the reserve and a whole step.
  std::optional<Error> shortage_;
  /// Whether the last attempt failed even with the reserve released.
  bool exhausted_ = false;
  Instant next_attempt_;
};

}  // namespace weir::journal
