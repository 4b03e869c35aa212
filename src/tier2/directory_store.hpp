#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "base/disk.hpp"
#include "tier2/object_store.hpp"
#include "tier2/puts_under_way.hpp"

namespace weir::tier2 {

/// Objects as files under one directory. On the journal's file system, `put_file` copies nothing.
class DirectoryStore final : public ObjectStore {
 public:
  DirectoryStore(Disk& disk, const std::string& root);

  Status put(const std::string& name, ByteView contents) override;
  Status put_file(const std::string& name, const std::string& path) override;
  Result<std::string> put_if(const std::string& name, ByteView contents,
                             const std::optional<std::string>& tag) override;
  Status settle(const std::string& name) override;
  Result<Bytes> get(const std::string& name) override;
  Result<Tagged> get_tagged(const std::string& name) override;
  Result<uint64_t> size(const std::string& name) override;
  Status read(const std::string& name, uint64_t position, std::span<char> into) override;
  Result<size_t> read_bulk(const std::string& name, uint64_t position,
                           std::span<char> into) override;
  void prefetch(const std::string& name, uint64_t position, size_t bytes) override;
  Result<std::vector<std::string>> list(const std::string& folder) override;
  Result<std::vector<Listed>> list_sizes(const std::string& folder) override;
  Status remove(const std::string& name) override;
  Status sweep(const std::string& folder) override;
  [[nodiscard]] std::string describe(const std::string& name) const override;
  /// These close open files, which may have been replaced by hand.
  ObjectStore& uncached() override;
  void forget(const std::string& name) override;

 private:
  struct OpenObject {
    std::string name;
    std::unique_ptr<File> cached;
    std::unique_ptr<File> direct;
    uint64_t size_bytes = 0;
    std::atomic<uint64_t> bulk_bytes = 0;
  };

  /// Makes the folder that holds `name`, and returns its path.
  Result<std::string> make_folder_of(const std::string& name);
  Result<std::shared_ptr<OpenObject>> open(const std::string& name);
  /// Every file under the folder, drafts included, named from there.
  Result<std::vector<std::string>> files_under(const std::string& folder);

  Disk& disk_;
  const std::string root_;
  PutsUnderWay puts_;
  std::mutex condition_mutex_;
  std::mutex mutex_;
  std::vector<std::string> made_folders_;
  /// The most recently used is last.
  std::vector<std::shared_ptr<OpenObject>> open_objects_;
};

}  // namespace weir::tier2
