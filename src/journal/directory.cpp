#include "journal/directory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/buffer.hpp"

namespace weir::journal {
namespace {

constexpr const char* reserve_name = "/reserve";

}  // namespace

Directory::Directory(Disk& disk, std::string path, uint32_t salt, size_t reserve_bytes)
    : disk_(disk), path_(std::move(path)), salt_(salt), reserve_bytes_(reserve_bytes) {}

Result<std::vector<FileId>> Directory::list() {
  WEIR_LET(names, disk_.list(path_));
  std::vector<FileId> ids;
  for (const std::string& name : names) {
    if (const auto id = FileId::parse(name)) ids.push_back(*id);
  }
  std::ranges::sort(ids);
  return ids;
}

Result<std::shared_ptr<File>> Directory::open(FileId id) {
  if (auto file = find(id)) return file;
  WEIR_LET(file, disk_.open(path_of(id), OpenMode::direct));
  WEIR_TRY(disk_.sync_directory(path_));
  const std::scoped_lock lock(files_mutex_);
  return files_[id] = std::move(file);
}

Status Directory::remove(const std::vector<FileId>& ids) {
  if (ids.empty()) return {};
  for (const FileId id : ids) {
    {
      const std::scoped_lock lock(files_mutex_);
      files_.erase(id);
    }
    WEIR_TRY(disk_.remove(path_of(id)));
  }
  return disk_.sync_directory(path_);
}

bool Directory::holds(FileId id) { return find(id) != nullptr; }

Status Directory::read(const Location& location, char* into) {
  const std::shared_ptr<File> file = find(location.file);
  if (!file) return fail(ErrorCode::not_found, "{} is not there", path_of(location.file));
  // Reading through the page cache would fill it with sectors that direct writes have yet to reach.
  const size_t lead = location.position % sector_bytes;
  const Buffer sectors(round_up(lead + location.length, sector_bytes));
  WEIR_TRY(file->read(location.position - lead, {sectors.data(), sectors.size()}));
  std::memcpy(into, sectors.data() + lead, location.length);
  return {};
}

Result<std::string> Directory::set_aside(const Location& location) {
  Bytes bytes(location.length, '\0');
  WEIR_TRY(read(location, bytes.data()));
  // A file's number is used again if nothing of it was kept, so the contents are part of the name.
  std::string path =
      fmt::format("{}.torn-{}-{:08x}", path_of(location.file), location.position, crc32c(bytes));
  Status written = disk_.replace_file(path, bytes);
  if (!written && written.error().code == ErrorCode::disk_full) {
    release_reserve();
    written = disk_.replace_file(path, bytes);
  }
  WEIR_TRY(written);
  return path;
}

Status Directory::hold_reserve() {
  const std::scoped_lock lock(reserve_mutex_);
  if (holds_reserve_) return {};
  WEIR_LET(file, disk_.open(path_ + reserve_name, OpenMode::write));
  WEIR_TRY(file->allocate(reserve_bytes_));
  holds_reserve_ = true;
  return {};
}

void Directory::release_reserve() {
  const std::scoped_lock lock(reserve_mutex_);
  holds_reserve_ = false;
  // If this fails, so does the write that needs the space, and that is reported.
  std::ignore = disk_.remove(path_ + reserve_name);
}

std::shared_ptr<File> Directory::find(FileId id) {
  const std::scoped_lock lock(files_mutex_);
  const auto found = files_.find(id);
  return found == files_.end() ? nullptr : found->second;
}

}  // namespace weir::journal
