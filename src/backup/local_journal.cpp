#include "backup/local_journal.hpp"

#include <algorithm>

#include "shard/object_names.hpp"

namespace weir::backup {
namespace {

class ReadOnlyDisk final : public Disk {
 public:
  Result<std::unique_ptr<File>> open(const std::string& path, OpenMode mode) override {
    const bool is_direct = mode == OpenMode::direct || mode == OpenMode::read_direct;
    return system_disk().open(path, is_direct ? OpenMode::read_direct : OpenMode::read);
  }
  Result<std::vector<std::string>> list(const std::string& path) override {
    return system_disk().list(path);
  }
  Result<DiskSpace> space(const std::string& path) override { return system_disk().space(path); }
  Status sync_directory(const std::string& /*path*/) override { return {}; }

  Status make_directory(const std::string& path) override { return refuse(path); }
  Status rename(const std::string& from, const std::string& /*to*/) override {
    return refuse(from);
  }
  Status link(const std::string& /*from*/, const std::string& to) override { return refuse(to); }
  Status remove(const std::string& path) override { return refuse(path); }
  Result<Pin> lock(const std::string& path) override { return refuse(path); }

 private:
  static std::unexpected<Error> refuse(const std::string& path) {
    return fail(ErrorCode::unsupported, "{} is open only for reading", path);
  }
};

}  // namespace

LocalJournal::LocalJournal(tier2::ObjectStore& tier2, const std::string& path, uint32_t salt)
    : ReadOnlyStore(tier2),
      disk_(std::make_unique<ReadOnlyDisk>()),
      files_(std::make_unique<tier2::DirectoryStore>(*disk_, path)),
      directory_(*disk_, path, salt, 0) {}

Status LocalJournal::follow(shard::RestorePoint& point) {
  WEIR_LET(files, directory_.list());
  for (const journal::FileId file : files) {
    const auto owner = std::ranges::find(point.shards, file.shard, &shard::ShardPoint::shard);
    if (owner == point.shards.end()) {
      point.shards.push_back({.position = {.next_file = file}});
    } else if (file < owner->position.next_file) {
      continue;
    }
    local_names_.insert(shard::object_name(file));
  }
  return {};
}

Result<uint64_t> LocalJournal::size(const std::string& name) {
  const auto [store, there] = find(name);
  return store.size(there);
}

Status LocalJournal::read(const std::string& name, uint64_t position, std::span<char> into) {
  const auto [store, there] = find(name);
  return store.read(there, position, into);
}

Result<size_t> LocalJournal::read_bulk(const std::string& name, uint64_t position,
                                       std::span<char> into) {
  const auto [store, there] = find(name);
  return store.read_bulk(there, position, into);
}

std::string LocalJournal::describe(const std::string& name) const {
  const auto [store, there] = find(name);
  return store.describe(there);
}

std::pair<tier2::ObjectStore&, std::string> LocalJournal::find(const std::string& name) const {
  if (!local_names_.contains(name)) return {inner(), name};
  return {*files_, name.substr(name.find('/') + 1)};
}

}  // namespace weir::backup
