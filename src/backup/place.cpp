#include "backup/place.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <future>

#include "base/buffer.hpp"
#include "s3/store.hpp"
#include "tier2/directory_store.hpp"

namespace weir::backup {
namespace {

constexpr size_t copied_part_bytes = 4 * mib;
constexpr size_t parts_in_flight = 4;

/// Yields the checksum. Reads run ahead of the writes, which are of whole sectors.
Result<uint32_t> copy_to_file(uint64_t bytes, const Place::Read& read, File& file) {
  static const auto pool = std::make_shared<BufferPool>(parts_in_flight * copied_part_bytes);
  struct Part {
    std::shared_ptr<const Buffer> buffer;
    std::span<char> bytes;
    std::future<Status> filled;
  };
  std::deque<Part> parts;
  uint32_t checksum = 0;
  for (uint64_t requested = 0, written = 0; written < bytes; parts.pop_front()) {
    while (requested < bytes && parts.size() < parts_in_flight) {
      auto buffer = pool->take(copied_part_bytes);
      const std::span into(buffer->data(),
                           std::min<uint64_t>(copied_part_bytes, bytes - requested));
      parts.push_back({std::move(buffer), into,
                       std::async(std::launch::async, std::cref(read), requested, into)});
      requested += into.size();
    }
    WEIR_TRY(parts.front().filled.get());
    const std::span<char> part = parts.front().bytes;
    checksum = crc32c({part.data(), part.size()}, checksum);
    const size_t padded_bytes = round_up(part.size(), sector_bytes);
    std::fill(part.data() + part.size(), part.data() + padded_bytes, '\0');
    WEIR_TRY(file.write(written, {part.data(), padded_bytes}));
    written += part.size();
  }
  WEIR_TRY(file.truncate(bytes));
  return checksum;
}

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

Status receive_in_directory(const tier2::ObjectStore& store, uint64_t bytes,
                            const Place::Read& read, const std::string& scratch,
                            const Place::Naming& naming) {
  Disk& disk = system_disk();
  WEIR_LET(file, disk.open(scratch, OpenMode::direct));
  WEIR_LET(name, copy_to_file(bytes, read, *file).and_then(naming));
  WEIR_TRY(file->sync());
  const std::string path = store.describe(name);
  Status renamed = disk.rename(scratch, path);
  if (!renamed && renamed.error().code == ErrorCode::not_found) {
    WEIR_TRY(disk.make_directory(folder_of(path)));
    renamed = disk.rename(scratch, path);
  }
  WEIR_TRY(renamed);
  return disk.sync_directory(folder_of(path));
}

Status receive_remotely(tier2::ObjectStore& store, uint64_t bytes, const Place::Read& read,
                        const Place::Naming& naming) {
  const char* const chosen = std::getenv("TMPDIR");
  const char* const folder = chosen != nullptr ? chosen : "/tmp";
  const int descriptor = ::open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
  if (descriptor < 0) {
    return fail(ErrorCode::io, "cannot make a temporary file in {}: {}; set TMPDIR", folder,
                std::generic_category().message(errno));
  }
  const Pin closer(nullptr, [descriptor](const void*) { ::close(descriptor); });
  const std::string path = fmt::format("/proc/self/fd/{}", descriptor);
  WEIR_LET(file, system_disk().open(path, OpenMode::write));
  WEIR_LET(name, copy_to_file(bytes, read, *file).and_then(naming));
  return store.put_file(name, path);
}

}  // namespace

Result<Place> Place::open(const std::string& location) {
  const auto trimmed = [](std::string text) {
    while (text.size() > 1 && text.ends_with('/')) text.pop_back();
    return text;
  };
  if (location.starts_with("s3://")) {
    WEIR_LET(store, s3::open(location));
    return Place(trimmed(location), std::move(store));
  }
  if (location.empty() || location.contains("://")) {
    return fail(ErrorCode::invalid_argument, "'{}' is neither a directory nor s3://bucket/prefix",
                location);
  }
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(location, error);
  if (!error) path = std::filesystem::weakly_canonical(path, error);
  if (error) return fail(ErrorCode::io, "cannot find {}: {}", location, error.message());
  return Place(trimmed(path),
               std::make_shared<tier2::DirectoryStore>(system_disk(), trimmed(path)));
}

bool Place::contains(const Place& other) const {
  return (other.location_ + "/").starts_with(location_ + "/");
}

Result<std::vector<std::string>> Place::entries() const {
  WEIR_LET(names, store_->list(""));
  std::erase(names, "lost+found");
  return std::move(names);
}

Status Place::receive(uint64_t bytes, const Read& read, const std::string& scratch,
                      const Naming& naming) const {
  if (!is_directory()) return receive_remotely(*store_, bytes, read, naming);
  const std::string path = store_->describe(scratch);
  Status received = receive_in_directory(*store_, bytes, read, path, naming);
  // Why the copy failed matters more than why its remains cannot be removed.
  if (!received) std::ignore = system_disk().remove(path);
  return received;
}

Status Place::remove_folder(const std::string& folder) const {
  if (is_directory()) {
    std::error_code error;
    const std::string path = store_->describe(folder);
    std::filesystem::remove_all(path, error);
    if (error) return fail(ErrorCode::io, "cannot remove {}: {}", path, error.message());
    return system_disk().sync_directory(location_);
  }
  WEIR_LET(objects, store_->list_sizes(folder));
  for (const auto& [name, bytes] : objects)
    WEIR_TRY(store_->remove(fmt::format("{}/{}", folder, name)));
  return store_->sweep(folder);
}

}  // namespace weir::backup
