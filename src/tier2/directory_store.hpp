#pragma once

#include <memory>
#include <mutex>

#include "base/disk.hpp"
#include "tier2/object_store.hpp"

namespace weir::tier2 {

/// Objects as files under one directory. On the journal's file system, `put_file` copies nothing.
class DirectoryStore final : public ObjectStore {
 public:
  DirectoryStore(Disk& disk, std::string root) : disk_(disk), root_(std::move(root)) {}

  Status put(const std::string& name, ByteView contents) override;
  Status put_file(const std::string& name, const std::string& path) override;
  Status settle(const std::string& name) override;
  Result<Bytes> get(const std::string& name) override;
  Status read(const std::string& name, uint64_t position, std::span<char> into) override;
  void prefetch(const std::string& name, uint64_t position, size_t bytes) override;
  Result<std::vector<std::string>> list(const std::string& folder) override;
  Status remove(const std::string& name) override;
  [[nodiscard]] std::string describe(const std::string& name) const override;

 private:
  /// Makes the folder that holds `name`, and returns its path.
  Result<std::string> make_folder_of(const std::string& name);
  Result<std::shared_ptr<File>> open(const std::string& name);

  struct OpenObject {
    std::string name;
    std::shared_ptr<File> file;
  };

  Disk& disk_;
  const std::string root_;
  std::mutex mutex_;
  std::vector<std::string> made_folders_;
  /// The most recently used is last.
  std::vector<OpenObject> open_objects_;
};

}  // namespace weir::tier2
