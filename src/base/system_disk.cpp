#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>

#include "base/disk.hpp"

namespace weir {
namespace {

constexpr mode_t private_file = 0600;
constexpr mode_t private_directory = 0700;

std::unexpected<Error> system_failure(int number, std::string_view action, std::string_view path) {
  ErrorCode code = ErrorCode::io;
  if (number == ENOENT) code = ErrorCode::not_found;
  if (number == ENOSPC || number == EDQUOT) code = ErrorCode::disk_full;
  return fail(code, "cannot {} {}: {}", action, path, std::generic_category().message(number));
}

Status check(long returned, std::string_view action, std::string_view path) {
  if (returned < 0) return system_failure(errno, action, path);
  return {};
}

std::optional<dev_t> device_of(const std::string& path) {
  struct stat facts{};
  if (::stat(path.c_str(), &facts) != 0) return std::nullopt;
  return facts.st_dev;
}

class SystemFile final : public File {
 public:
  SystemFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}
  ~SystemFile() override { ::close(descriptor_); }

  static Result<std::unique_ptr<SystemFile>> open(const std::string& path, int flags) {
    const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, private_file);
    WEIR_TRY(check(descriptor, "open", path));
    return std::make_unique<SystemFile>(descriptor, path);
  }

  Status read(uint64_t position, std::span<char> into) override {
    while (!into.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(
          ::pread(descriptor_, into.data(), into.size(), static_cast<off_t>(position)));
      WEIR_TRY(check(count, "read", path_));
      if (count == 0) return fail(ErrorCode::damaged, "{} ends before byte {}", path_, position);
      position += count;
      into = into.subspan(count);
    }
    return {};
  }

  void prefetch(uint64_t position, size_t bytes) override {
    // Linux cuts each hint down to the device's read-ahead or request size.
    constexpr size_t hint_bytes = 1 * mib;
    for (size_t done = 0; done < bytes; done += hint_bytes) {
      ::posix_fadvise(descriptor_, static_cast<off_t>(position + done),
                      static_cast<off_t>(std::min(hint_bytes, bytes - done)), POSIX_FADV_WILLNEED);
    }
  }

  Status write(uint64_t position, ByteView bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = TEMP_FAILURE_RETRY(
          ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(position)));
      WEIR_TRY(check(count, "write", path_));
      position += count;
      bytes.remove_prefix(count);
    }
    return {};
  }

  Status allocate(uint64_t bytes) override {
    const int number = ::posix_fallocate(descriptor_, 0, static_cast<off_t>(bytes));
    if (number != 0) return system_failure(number, "allocate space for", path_);
    return {};
  }

  Status truncate(uint64_t bytes) override {
    return check(::ftruncate(descriptor_, static_cast<off_t>(bytes)), "truncate", path_);
  }

  Status sync() override { return check(::fdatasync(descriptor_), "sync", path_); }

  Result<uint64_t> size() override {
    struct stat facts{};
    WEIR_TRY(check(::fstat(descriptor_, &facts), "examine", path_));
    return facts.st_size;
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  std::string path_;
};

class SystemDisk final : public Disk {
 public:
  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override {
    const bool writes = mode == OpenMode::write || mode == OpenMode::direct;
    WEIR_LET(file, SystemFile::open(path, writes ? O_RDWR | O_CREAT : O_RDONLY));
    if (mode == OpenMode::read || mode == OpenMode::write) return std::move(file);
    // A file system without direct I/O refuses the flag, and the file works through the cache,
    // which after a failed sync may hold clean pages that never reached the disk.
    if (::fcntl(file->descriptor(), F_SETFL, O_DIRECT) != 0 && writes) {
      ::posix_fadvise(file->descriptor(), 0, 0, POSIX_FADV_DONTNEED);
    }
    return std::move(file);
  }

  Status make_directory(const std::string& path) override {
    const std::string parent = std::filesystem::absolute(path).parent_path();
    const auto device = device_of(path);
    // Whoever made an existing directory may have died before syncing its parent, unless it is a
    // mount point or lies in a parent that is closed to us.
    if (device && (parent == path || device != device_of(parent) ||
                   ::access(parent.c_str(), R_OK | W_OK) != 0)) {
      return {};
    }
    WEIR_TRY(make_directory(parent));
    if (::mkdir(path.c_str(), private_directory) != 0 && errno != EEXIST) {
      return system_failure(errno, "create directory", path);
    }
    return sync_directory(parent);
  }

  Status sync_directory(const std::string& path) override {
    WEIR_LET(directory, SystemFile::open(path, O_RDONLY | O_DIRECTORY));
    return check(::fsync(directory->descriptor()), "sync", path);
  }

  Result<std::vector<std::string>> list(const std::string& path) override {
    std::vector<std::string> names;
    try {
      for (const auto& entry : std::filesystem::directory_iterator(path)) {
        names.push_back(entry.path().filename());
      }
    } catch (const std::filesystem::filesystem_error& failure) {
      return system_failure(failure.code().value(), "list", path);
    }
    std::ranges::sort(names);
    return names;
  }

  Status rename(const std::string& from, const std::string& to) override {
    return check(::rename(from.c_str(), to.c_str()), "rename", from);
  }

  Status link(const std::string& from, const std::string& to) override {
    if (::link(from.c_str(), to.c_str()) == 0) {
      // The link count belongs to the file, not the directory. Were it lost, removing the first
      // name would free the data.
      WEIR_LET(file, SystemFile::open(to, O_RDONLY));
      return check(::fsync(file->descriptor()), "sync", to);
    }
    if (errno == EXDEV || errno == EPERM || errno == EOPNOTSUPP) {
      return fail(ErrorCode::unsupported, "cannot link {} to {}", from, to);
    }
    return system_failure(errno, "link", to);
  }

  Status remove(const std::string& path) override {
    if (::unlink(path.c_str()) == 0 || errno == ENOENT) return {};
    return system_failure(errno, "remove", path);
  }

  Result<DiskSpace> space(const std::string& path) override {
    struct statvfs facts{};
    WEIR_TRY(check(::statvfs(path.c_str(), &facts), "measure", path));
    return DiskSpace{facts.f_blocks * facts.f_frsize, facts.f_bavail * facts.f_frsize};
  }

  Result<Pin> lock(const std::string& path) override {
    WEIR_LET(file, SystemFile::open(path, O_RDWR | O_CREAT));
    if (::flock(file->descriptor(), LOCK_EX | LOCK_NB) == 0) return Pin(std::move(file));
    if (errno == EWOULDBLOCK) return fail(ErrorCode::unavailable, "{} is locked", path);
    return system_failure(errno, "lock", path);
  }
};

}  // namespace

Disk& system_disk() {
  static SystemDisk disk;
  return disk;
}

}  // namespace weir
