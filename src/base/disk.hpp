#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace weir {

/// The unit of a direct write, and the most that a power loss is assumed to tear as one.
constexpr size_t sector_bytes = 4 * kib;

/// An open file. Calls block. Reads are thread-safe.
class File {
 public:
  virtual ~File() = default;

  /// Fills `into`; a file that ends sooner is `damaged`.
  [[nodiscard]] virtual Status read(uint64_t position, std::span<char> into) = 0;
  /// Hints that this range will soon be read.
  virtual void prefetch(uint64_t position, size_t bytes) = 0;
  [[nodiscard]] virtual Status write(uint64_t position, ByteView bytes) = 0;
  /// Grows the file to `bytes` with zeros, so that writes within it cannot run out of space.
  [[nodiscard]] virtual Status allocate(uint64_t bytes) = 0;
  [[nodiscard]] virtual Status truncate(uint64_t bytes) = 0;
  /// Makes contents and size durable. After a failure, a later success proves nothing.
  [[nodiscard]] virtual Status sync() = 0;
  [[nodiscard]] virtual Result<uint64_t> size() = 0;
};

enum class OpenMode {
  read,
  /// Creates the file if it is missing.
  write,
  /// As `write`, but bypasses the page cache where the file system can. Positions, sizes and
  /// memory addresses must be multiples of `sector_bytes`.
  direct,
  /// As `read`, with the rules of `direct`.
  read_direct,
};

struct DiskSpace {
  uint64_t total_bytes = 0;
  uint64_t free_bytes = 0;
};

/// The file system, injected so that a test can cut the power. Calls block. Thread-safe.
/// A new, renamed or removed name is durable only after `sync_directory`.
class Disk {
 public:
  virtual ~Disk() = default;

  [[nodiscard]] virtual Result<std::unique_ptr<File>> open(const std::string& path,
                                                           OpenMode mode) = 0;
  /// Makes the directory, and any missing above it, durably.
  [[nodiscard]] virtual Status make_directory(const std::string& path) = 0;
  [[nodiscard]] virtual Status sync_directory(const std::string& path) = 0;
  /// The names in a directory, sorted.
  [[nodiscard]] virtual Result<std::vector<std::string>> list(const std::string& path) = 0;
  [[nodiscard]] virtual Status rename(const std::string& from, const std::string& to) = 0;
  /// Gives a file a second name, or fails as `unsupported`, as across file systems.
  [[nodiscard]] virtual Status link(const std::string& from, const std::string& to) = 0;
  /// Succeeds if the file is already gone.
  [[nodiscard]] virtual Status remove(const std::string& path) = 0;
  /// Of the file system that holds `path`.
  [[nodiscard]] virtual Result<DiskSpace> space(const std::string& path) = 0;
  /// Keeps other processes from locking `path` while the pin lives, or fails as `unavailable`.
  [[nodiscard]] virtual Result<Pin> lock(const std::string& path) = 0;

  [[nodiscard]] Result<Bytes> read_file(const std::string& path);
  /// Durably gives `path` these contents. A crash leaves the old ones or the new.
  [[nodiscard]] Status replace_file(const std::string& path, ByteView contents);
  /// As above, with the contents that `fill` writes.
  [[nodiscard]] Status replace_file(const std::string& path,
                                    const std::function<Status(File&)>& fill);
};

/// The machine's own file system.
Disk& system_disk();

}  // namespace weir
