#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/disk.hpp"
#include "journal/backlog.hpp"
#include "journal/file_id.hpp"

namespace weir::journal {

/// The folder of journal files that tier 2 does not have yet, for all shards, and the disk space
/// that is held back in it. Calls block. Thread-safe.
class Directory {
 public:
  /// `salt` seeds record checksums, so that bytes sent by a client can never pass for a record.
  Directory(Disk& disk, std::string path, uint32_t salt, size_t reserve_bytes);

  [[nodiscard]] uint32_t salt() const { return salt_; }
  [[nodiscard]] std::string path_of(FileId id) const { return path_ + "/" + id.name(); }
  [[nodiscard]] Backlog& backlog() { return backlog_; }

  /// In order of shard and number.
  [[nodiscard]] Result<std::vector<FileId>> list();
  /// Durably makes a file that holds just its header, unless it exists.
  [[nodiscard]] Status create(FileId id);
  /// Opens a file for direct I/O, and checks its header.
  [[nodiscard]] Result<std::shared_ptr<File>> open(FileId id);
  /// Durably removes the files.
  [[nodiscard]] Status remove(const std::vector<FileId>& ids);

  /// Whether the file has been opened and not removed.
  [[nodiscard]] bool holds(FileId id);
  /// Reads any range of such a file. Fails as `not_found` if it is not held.
  [[nodiscard]] Status read(const Location& location, char* into);

  /// Keeps a copy of bytes that are about to be cut from a file, and returns where.
  [[nodiscard]] Result<std::string> set_aside(const Location& location);
  /// Durably removes all such copies.
  [[nodiscard]] Status remove_set_aside();

  /// Takes the reserve from the disk's free space unless it is already held. Fails if it is short.
  [[nodiscard]] Status hold_reserve();
  /// Frees the reserve for the server's own writes.
  void release_reserve();
  /// Counts what journals take of it until it is held again. Neither call blocks.
  void spend_reserve(uint64_t bytes) { spent_bytes_ += bytes; }
  [[nodiscard]] bool is_reserve_half_spent() const { return spent_bytes_ >= reserve_bytes_ / 2; }

 private:
  std::shared_ptr<File> find(FileId id);

  Disk& disk_;
  const std::string path_;
  const uint32_t salt_;
  const size_t reserve_bytes_;
  Backlog backlog_;

  std::mutex create_mutex_;
  std::mutex files_mutex_;
  std::map<FileId, std::shared_ptr<File>> files_;

  std::mutex reserve_mutex_;
  bool holds_reserve_ = false;
  std::atomic<uint64_t> spent_bytes_ = 0;
};

}  // namespace weir::journal
