#include "journal/directory.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/buffer.hpp"
#include "base/document.hpp"
#include "journal/format.hpp"

namespace weir::journal {
namespace {

constexpr const char* reserve_name = "/reserve";

Bytes header_body(FileId id, uint32_t salt) {
  Bytes body = encode(salt, id.shard, id.number);
  constexpr size_t framing_bytes = 9;
  body.resize(file_header_bytes - framing_bytes);
  return body;
}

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

Status Directory::create(FileId id) {
  const std::scoped_lock lock(create_mutex_);
  if (holds(id)) return {};
  WEIR_TRY(disk_.replace_file(path_of(id), frame_document(file_kind, header_body(id, salt_))));
  return open(id).transform([](const auto&) {});
}

Result<std::shared_ptr<File>> Directory::open(FileId id) {
  if (auto file = find(id)) return file;
  const std::string path = path_of(id);
  WEIR_LET(file, disk_.open(path, OpenMode::direct));
  WEIR_LET(size, file->size());
  if (size < file_header_bytes) return damaged(path, "it is cut short");
  const Buffer buffer(file_header_bytes);
  WEIR_TRY(file->read(0, {buffer.data(), buffer.size()}));
  const ByteView header(buffer.data(), buffer.size());
  WEIR_LET(body, unframe_document(file_kind, header, path));
  if (body != header_body(id, salt_))
    return damaged(path, "it belongs under another name or directory");
  // A crash may have left the name visible but not durable.
  WEIR_TRY(disk_.sync_directory(path_));
  // One with records is from an earlier run, and so is final unless a writer takes it up.
  if (size > file_header_bytes) backlog_.add(id, size);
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
    backlog_.remove(id);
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
  // A file is used again if nothing of it was kept, so the contents are part of the name.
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

Status Directory::remove_set_aside() {
  WEIR_LET(names, disk_.list(path_));
  for (const std::string& name : names) {
    if (name.contains(".journal.torn-")) WEIR_TRY(disk_.remove(path_ + "/" + name));
  }
  return disk_.sync_directory(path_);
}

Status Directory::hold_reserve() {
  const std::scoped_lock lock(reserve_mutex_);
  if (holds_reserve_) return {};
  const auto allocate = [this]() -> Status {
    WEIR_LET(file, disk_.open(path_ + reserve_name, OpenMode::write));
    // Asking for more than is kept tells a disk with room from one that has only the reserve back.
    WEIR_TRY(file->allocate(reserve_bytes_ + reserve_bytes_ / 4 + sector_bytes));
    return file->truncate(reserve_bytes_);
  };
  Status held = allocate();
  holds_reserve_ = held.has_value();
  if (held) spent_bytes_ = 0;
  // A failed allocation may keep what it got, which is the last of the free space.
  if (!held) std::ignore = disk_.remove(path_ + reserve_name);
  return held;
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
