#include "tier2/directory_store.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace weir::tier2 {
namespace {

constexpr size_t max_open_objects = 64;
/// How often an object is read whole before it is worth a place in the page cache.
constexpr uint64_t passes_before_caching = 4;
/// What `Disk::replace_file` writes first.
constexpr std::string_view draft_suffix = ".draft";

std::string absolute_path(const std::string& path) {
  std::filesystem::path plain;
  for (const auto& part : std::filesystem::absolute(path)) {
    if (part != "." && !part.empty()) plain /= part;
  }
  return plain;
}

Status copy(File& from, File& to) {
  WEIR_LET(size, from.size());
  Bytes chunk;
  for (uint64_t position = 0; position < size; position += chunk.size()) {
    chunk.resize(std::min<uint64_t>(size - position, 1 * mib));
    WEIR_TRY(from.read(position, chunk));
    WEIR_TRY(to.write(position, chunk));
  }
  return {};
}

}  // namespace

DirectoryStore::DirectoryStore(Disk& disk, const std::string& root)
    : disk_(disk), root_(absolute_path(root)) {}

Status DirectoryStore::put(const std::string& name, ByteView contents) {
  const Pin under_way = puts_.begin(name);
  WEIR_TRY(make_folder_of(name));
  Status stored = disk_.replace_file(describe(name), contents);
  forget(name);
  return stored;
}

Status DirectoryStore::put_file(const std::string& name, const std::string& path) {
  const Pin under_way = puts_.begin(name);
  WEIR_LET(folder, make_folder_of(name));
  const std::string target = describe(name);
  // First, so that an object is never removed unless there is a file to replace it.
  WEIR_LET(source, disk_.open(path, OpenMode::read));
  WEIR_TRY(remove(name));
  Status linked = disk_.link(path, target);
  if (linked) return disk_.sync_directory(folder);
  if (linked.error().code != ErrorCode::unsupported) return linked;
  return disk_.replace_file(target, [&](File& file) { return copy(*source, file); });
}

Result<std::string> DirectoryStore::put_if(const std::string& name, ByteView contents,
                                           const std::optional<std::string>& tag) {
  const std::scoped_lock lock(condition_mutex_);
  WEIR_TRY(make_folder_of(name));
  const Result<Pin> against_other_processes = disk_.lock(describe("conditional.lock"));
  if (!against_other_processes) return std::unexpected(against_other_processes.error());
  auto current = get(name);
  if (!current && current.error().code != ErrorCode::not_found) WEIR_TRY(current);
  if (current ? *current != tag && *current != contents : tag.has_value()) {
    return fail(ErrorCode::concurrent_change, "somebody else has changed {}", describe(name));
  }
  WEIR_TRY(put(name, contents));
  return std::string(contents);
}

Status DirectoryStore::settle(const std::string& name) {
  WEIR_LET(folder, make_folder_of(name));
  return disk_.sync_directory(folder);
}

Result<Bytes> DirectoryStore::get(const std::string& name) {
  return disk_.read_file(describe(name));
}

Result<Tagged> DirectoryStore::get_tagged(const std::string& name) {
  WEIR_LET(contents, get(name));
  return Tagged{contents, contents};
}

Result<uint64_t> DirectoryStore::size(const std::string& name) {
  WEIR_LET(file, disk_.open(describe(name), OpenMode::read));
  return file->size();
}

Status DirectoryStore::read(const std::string& name, uint64_t position, std::span<char> into) {
  WEIR_LET(object, open(name));
  return object->cached->read(position, into);
}

Result<size_t> DirectoryStore::read_bulk(const std::string& name, uint64_t position,
                                         std::span<char> into) {
  WEIR_LET(object, open(name));
  const uint64_t end = object->size_bytes - object->size_bytes % sector_bytes;
  into = into.first(std::min<uint64_t>(into.size(), end - std::min(position, end)));
  // Most history is read once, and filling the page cache costs more than the read itself.
  const bool is_popular =
      (object->bulk_bytes += into.size()) > passes_before_caching * object->size_bytes;
  WEIR_TRY((is_popular ? object->cached : object->direct)->read(position, into));
  return into.size();
}

void DirectoryStore::prefetch(const std::string& name, uint64_t position, size_t bytes) {
  if (const auto object = open(name)) (*object)->cached->prefetch(position, bytes);
}

Result<std::vector<std::string>> DirectoryStore::list(const std::string& folder) {
  auto names = disk_.list(describe(folder));
  if (!names && names.error().code == ErrorCode::not_found) return std::vector<std::string>();
  return names;
}

Result<std::vector<Listed>> DirectoryStore::list_sizes(const std::string& folder) {
  WEIR_LET(names, files_under(folder));
  std::vector<Listed> objects;
  for (std::string& name : names) {
    if (name.ends_with(draft_suffix)) continue;
    auto bytes = size(fmt::format("{}/{}", folder, name));
    if (!bytes && bytes.error().code == ErrorCode::not_found) continue;
    WEIR_TRY(bytes);
    objects.push_back({std::move(name), *bytes});
  }
  std::ranges::sort(objects, {}, &Listed::name);
  return objects;
}

Status DirectoryStore::sweep(const std::string& folder) {
  WEIR_LET(names, files_under(folder));
  for (const std::string& name : names) {
    if (!name.ends_with(draft_suffix)) continue;
    const std::string object = folder + "/" + name.substr(0, name.size() - draft_suffix.size());
    WEIR_TRY(puts_.unless_putting(
        object, [&] { return disk_.remove(describe(object) + std::string(draft_suffix)); }));
    WEIR_TRY(settle(object));
  }
  return {};
}

Status DirectoryStore::remove(const std::string& name) {
  WEIR_TRY(disk_.remove(describe(name)));
  forget(name);
  // A power cut must not bring erased records back.
  return settle(name);
}

ObjectStore& DirectoryStore::uncached() {
  std::vector<std::shared_ptr<OpenObject>> closed;
  const std::scoped_lock lock(mutex_);
  closed.swap(open_objects_);
  return *this;
}

void DirectoryStore::forget(const std::string& name) {
  // An open file keeps its space. Closing it frees that, which is too slow to do under the lock.
  std::shared_ptr<OpenObject> closed;
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(open_objects_, name, &OpenObject::name);
  if (found != open_objects_.end()) {
    closed = std::move(*found);
    open_objects_.erase(found);
  }
}

std::string DirectoryStore::describe(const std::string& name) const { return root_ + "/" + name; }

Result<std::string> DirectoryStore::make_folder_of(const std::string& name) {
  std::string folder = describe(name);
  folder.resize(folder.rfind('/'));
  {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::contains(made_folders_, folder)) return folder;
  }
  WEIR_TRY(disk_.make_directory(folder));
  const std::scoped_lock lock(mutex_);
  made_folders_.push_back(folder);
  return folder;
}

Result<std::vector<std::string>> DirectoryStore::files_under(const std::string& folder) {
  WEIR_LET(names, list(folder));
  std::vector<std::string> files;
  for (const std::string& name : names) {
    // Only a folder can be listed.
    if (!disk_.list(describe(fmt::format("{}/{}", folder, name)))) {
      files.push_back(name);
      continue;
    }
    WEIR_LET(deeper, files_under(fmt::format("{}/{}", folder, name)));
    for (const std::string& file : deeper) files.push_back(fmt::format("{}/{}", name, file));
  }
  return files;
}

auto DirectoryStore::open(const std::string& name) -> Result<std::shared_ptr<OpenObject>> {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find(open_objects_.rbegin(), open_objects_.rend(), name, &OpenObject::name);
  if (found != open_objects_.rend()) {
    std::rotate(found.base() - 1, found.base(), open_objects_.end());
  } else {
    WEIR_LET(cached, disk_.open(describe(name), OpenMode::read));
    WEIR_LET(direct, disk_.open(describe(name), OpenMode::read_direct));
    WEIR_LET(size_bytes, cached->size());
    if (open_objects_.size() == max_open_objects) open_objects_.erase(open_objects_.begin());
    open_objects_.push_back(
        std::make_shared<OpenObject>(name, std::move(cached), std::move(direct), size_bytes));
  }
  return open_objects_.back();
}

}  // namespace weir::tier2
