#include "tier2/cached_store.hpp"

#include <algorithm>

namespace weir::tier2 {
namespace {

size_t memory_for_downloads(const MemoryBudget& memory) {
  return std::clamp(memory.capacity_bytes() / 16, 2 * Range::large_bytes, 64 * mib);
}

/// One reader's ranges fit in memory beside those that it has passed, and sixteen readers' on disk.
size_t max_ahead_bytes(const MemoryBudget& memory, uint64_t disk_bytes) {
  return std::min<uint64_t>(memory_for_downloads(memory) / 2, disk_bytes / 32);
}

}  // namespace

CachedStore::CachedStore(Runtime& runtime, Disk& disk, MemoryBudget& memory,
                         std::shared_ptr<ObjectStore> remote, const Settings& settings)
    : ForwardingStore(*remote),
      remote_(std::move(remote)),
      files_(disk, settings.folder, settings.disk_bytes),
      downloads_(runtime, memory, *remote_, files_,
                 {settings.successor, max_ahead_bytes(memory, settings.disk_bytes)},
                 memory_for_downloads(memory)) {}

Status CachedStore::put(const std::string& name, ByteView contents) {
  return changed(name, inner().put(name, contents));
}

Status CachedStore::put_file(const std::string& name, const std::string& path) {
  WEIR_TRY(changed(name, inner().put_file(name, path)));
  files_.add_file(name, path);
  return {};
}

Result<std::string> CachedStore::put_if(const std::string& name, ByteView contents,
                                        const std::optional<std::string>& tag) {
  return changed(name, inner().put_if(name, contents, tag));
}

Status CachedStore::read(const std::string& name, uint64_t position, std::span<char> into) {
  WEIR_LET(bytes, read_bulk(name, position, into));
  if (bytes == into.size()) return {};
  // The object may be made whole again.
  forget(name);
  return fail(ErrorCode::damaged, "{} ends before byte {}", describe(name), position + bytes);
}

Result<size_t> CachedStore::read_bulk(const std::string& name, uint64_t position,
                                      std::span<char> into) {
  if (into.size() > Range::large_bytes) {
    downloads_.wish(name, position, into.size(), Downloads::Need::now);
  }
  size_t done = 0;
  while (done < into.size()) {
    WEIR_LET(bytes, downloads_.read_some(name, position + done, into.subspan(done)));
    if (bytes == 0) break;
    done += bytes;
  }
  return done;
}

void CachedStore::prefetch(const std::string& name, uint64_t position, size_t bytes) {
  downloads_.wish(name, position, bytes, Downloads::Need::soon);
}

Status CachedStore::remove(const std::string& name) {
  WEIR_TRY(changed(name, inner().remove(name)));
  return files_.remove_forgotten();
}

Status CachedStore::sweep(const std::string& folder) {
  WEIR_TRY(files_.remove_forgotten());
  return inner().sweep(folder);
}

bool CachedStore::is_cached(const std::string& name) { return files_.holds(name, 0, UINT64_MAX); }

void CachedStore::forget(const std::string& name) {
  // In this order, since downloads become files.
  downloads_.forget(name);
  files_.forget(name);
}

}  // namespace weir::tier2
