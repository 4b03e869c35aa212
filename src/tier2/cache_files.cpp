#include "tier2/cache_files.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.hpp"

namespace weir::tier2 {
namespace {

constexpr std::string_view cached_suffix = ".cached";
/// Each block of this size has a checksum.
constexpr size_t checked_bytes = 32 * kib;

/// Counting a small piece as more than it is bounds the number of files, and the index's memory.
uint64_t room_for(uint64_t bytes) { return round_up(bytes, 4 * checked_bytes); }

void add_checksums(ByteView bytes, std::vector<uint32_t>& checksums) {
  for (size_t start = 0; start < bytes.size(); start += checked_bytes) {
    checksums.push_back(crc32c(bytes.substr(start, checked_bytes)));
  }
}

/// Returns the file's size.
Result<uint64_t> add_checksums(Disk& disk, const std::string& path,
                               std::vector<uint32_t>& checksums) {
  WEIR_LET(direct, disk.open(path, OpenMode::read_direct));
  WEIR_LET(cached, disk.open(path, OpenMode::read));
  WEIR_LET(file_bytes, cached->size());
  const Buffer buffer(512 * kib);
  for (uint64_t position = 0; position < file_bytes; position += buffer.size()) {
    const size_t bytes = std::min<uint64_t>(buffer.size(), file_bytes - position);
    WEIR_TRY((bytes % sector_bytes == 0 ? direct : cached)->read(position, {buffer.data(), bytes}));
    add_checksums({buffer.data(), bytes}, checksums);
  }
  return file_bytes;
}

}  // namespace

Status CacheFiles::clear(Disk& disk, const std::string& folder) {
  auto names = disk.list(folder);
  if (!names && names.error().code == ErrorCode::not_found) return {};
  WEIR_TRY(names);
  for (const std::string& name : *names) {
    if (name.ends_with(cached_suffix)) WEIR_TRY(disk.remove(fmt::format("{}/{}", folder, name)));
  }
  return {};
}

CacheFiles::CacheFiles(Disk& disk, std::string folder, uint64_t capacity_bytes)
    : disk_(disk), folder_(std::move(folder)), capacity_bytes_(capacity_bytes) {}

std::optional<size_t> CacheFiles::read(const std::string& name, uint64_t position,
                                       std::span<char> into) {
  std::shared_ptr<const Piece> piece;
  {
    const std::scoped_lock lock(index_mutex_);
    const auto place = find(name, position);
    if (place == places_.end()) return std::nullopt;
    piece = *place->second;
    if (position >= piece->end())
      return piece->ends_object ? std::optional<size_t>(0) : std::nullopt;
    pieces_.splice(pieces_.end(), pieces_, place->second);
  }
  into = into.first(std::min<uint64_t>(into.size(), piece->end() - position));
  const Status status = read_checked(*piece, position - piece->position, into);
  if (status) return into.size();
  // A file that is not found has most likely just made room for another.
  if (status.error().code != ErrorCode::not_found) {
    log::warning("a cached file is unusable, and tier 2 is read instead",
                 {{"error", status.error().message}});
  }
  const std::scoped_lock lock(files_mutex_);
  drop(name, piece->position, piece->end());
  return std::nullopt;
}

Status CacheFiles::read_checked(const Piece& piece, uint64_t from, std::span<char> into) {
  WEIR_LET(file, disk_.open(piece.path, OpenMode::read));
  const auto read_blocks = [&](uint64_t start, std::span<char> blocks) -> Status {
    WEIR_TRY(file->read(start, blocks));
    std::vector<uint32_t> checksums;
    add_checksums({blocks.data(), blocks.size()}, checksums);
    if (std::ranges::equal(
            checksums,
            std::span(piece.checksums).subspan(start / checked_bytes, checksums.size()))) {
      return {};
    }
    return fail(ErrorCode::damaged, "{} fails its checksum", piece.path);
  };
  while (!into.empty()) {
    const size_t lead = from % checked_bytes;
    size_t bytes = lead == 0 ? into.size() - into.size() % checked_bytes : 0;
    if (bytes > 0) {
      WEIR_TRY(read_blocks(from, into.first(bytes)));
    } else {
      const Buffer block(std::min<uint64_t>(checked_bytes, piece.bytes - (from - lead)));
      WEIR_TRY(read_blocks(from - lead, {block.data(), block.size()}));
      bytes = ByteView(block.data(), block.size()).copy(into.data(), into.size(), lead);
    }
    from += bytes;
    into = into.subspan(bytes);
  }
  return {};
}

bool CacheFiles::holds(const std::string& name, uint64_t position, uint64_t bytes) {
  const std::scoped_lock lock(index_mutex_);
  const auto place = find(name, position);
  if (place == places_.end()) return false;
  const Piece& piece = **place->second;
  return piece.ends_object || position + bytes <= piece.end();
}

auto CacheFiles::find(const std::string& name, uint64_t position) -> Places::iterator {
  const auto after = places_.upper_bound({name, position});
  if (after == places_.begin() || std::prev(after)->first.first != name) return places_.end();
  return std::prev(after);
}

void CacheFiles::add(const std::string& name, uint64_t position, const Buffer& buffer, size_t bytes,
                     bool ends_object, const std::atomic<bool>& is_outdated) {
  if (bytes == 0) return;
  Piece piece{name, position, bytes, ends_object};
  add_checksums({buffer.data(), bytes}, piece.checksums);
  const std::scoped_lock lock(files_mutex_);
  if (is_outdated) return;
  store(std::move(piece), [&](const std::string& path) -> Status {
    // Most history is read once, and filling the page cache costs more than the write itself.
    WEIR_LET(file, disk_.open(path, OpenMode::direct));
    return file->write(0, {buffer.data(), round_up(bytes, sector_bytes)});
  });
}

void CacheFiles::add_file(const std::string& name, const std::string& path) {
  Piece piece{.name = name, .ends_object = true};
  piece.bytes = add_checksums(disk_, path, piece.checksums).value_or(0);
  if (piece.bytes == 0) return;
  const std::scoped_lock lock(files_mutex_);
  store(std::move(piece), [&](const std::string& own_path) { return disk_.link(path, own_path); });
}

void CacheFiles::store(Piece piece, const std::function<Status(const std::string&)>& make_file) {
  if (holds(piece.name, piece.position, piece.bytes)) return;
  drop(piece.name, piece.position, piece.end());
  if (!make_room(room_for(piece.bytes))) return;
  piece.path = fmt::format("{}/{}{}", folder_, next_number_++, cached_suffix);
  if (const Status made = make_file(piece.path); !made) {
    log::debug("cannot add to the cache", {{"error", made.error().message}});
    return remove_file(piece.path);
  }
  used_bytes_ += room_for(piece.bytes);
  const std::scoped_lock lock(index_mutex_);
  const auto added = pieces_.insert(pieces_.end(), std::make_shared<Piece>(std::move(piece)));
  places_.emplace(Places::key_type((*added)->name, (*added)->position), added);
}

bool CacheFiles::make_room(uint64_t bytes) {
  if (bytes > capacity_bytes_) return false;
  // Whatever else fills the disk, the cache must not be why the journal cannot grow.
  const uint64_t usable_bytes = used_bytes_ + disk_.space(folder_).value_or(DiskSpace()).free_bytes;
  const uint64_t limit_bytes =
      std::min(capacity_bytes_, usable_bytes - std::min(usable_bytes, capacity_bytes_));
  while (used_bytes_ > 0 && used_bytes_ + bytes > limit_bytes) {
    const auto oldest = [this] {
      const std::scoped_lock lock(index_mutex_);
      return pieces_.front();
    }();
    drop(oldest->name, oldest->position, oldest->end());
  }
  return bytes <= limit_bytes && unremoved_paths_.empty();
}

void CacheFiles::forget(const std::string& name) {
  const std::scoped_lock lock(files_mutex_);
  drop(name, 0, UINT64_MAX);
}

void CacheFiles::drop(const std::string& name, uint64_t position, uint64_t end) {
  Pieces dropped;
  {
    const std::scoped_lock lock(index_mutex_);
    const auto last = places_.lower_bound({name, end});
    for (auto place = places_.lower_bound({name, position}); place != last;
         place = places_.erase(place)) {
      dropped.splice(dropped.end(), pieces_, place->second);
    }
  }
  for (const auto& piece : dropped) {
    used_bytes_ -= room_for(piece->bytes);
    remove_file(piece->path);
  }
}

void CacheFiles::remove_file(const std::string& path) {
  if (!disk_.remove(path)) unremoved_paths_.push_back(path);
}

Status CacheFiles::remove_forgotten() {
  const std::scoped_lock lock(files_mutex_);
  for (; !unremoved_paths_.empty(); unremoved_paths_.pop_back()) {
    WEIR_TRY(disk_.remove(unremoved_paths_.back()));
  }
  return {};
}

}  // namespace weir::tier2
