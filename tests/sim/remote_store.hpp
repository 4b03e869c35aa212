#pragma once

#include <memory>

#include "tier2/directory_store.hpp"
#include "tier2/forwarding_store.hpp"

namespace weir::sim {

/// A directory that passes for a store across a network. It counts reads, and can be down.
class RemoteStore final : public tier2::ForwardingStore {
 public:
  explicit RemoteStore(Disk& disk, const std::string& root = "/remote/tier2")
      : RemoteStore(std::make_unique<tier2::DirectoryStore>(disk, root)) {}

  Status put_file(const std::string& name, const std::string& path) override {
    WEIR_TRY(reach());
    return inner().put_file(name, path);
  }

  Result<size_t> read_bulk(const std::string& name, uint64_t position,
                           std::span<char> into) override {
    ++read_count;
    WEIR_TRY(reach());
    WEIR_LET(end, size(name));
    into = into.first(std::min<uint64_t>(into.size(), end - std::min(position, end)));
    if (!into.empty()) WEIR_TRY(inner().read(name, position, into));
    read_bytes += into.size();
    return into.size();
  }

  [[nodiscard]] bool is_remote() const override { return true; }

  bool is_down = false;
  uint64_t read_count = 0;
  uint64_t read_bytes = 0;

 private:
  explicit RemoteStore(std::unique_ptr<ObjectStore> directory)
      : ForwardingStore(*directory), directory_(std::move(directory)) {}

  [[nodiscard]] Status reach() const {
    if (is_down) return fail(ErrorCode::unavailable, "the store is down");
    return {};
  }

  std::unique_ptr<ObjectStore> directory_;
};

}  // namespace weir::sim
