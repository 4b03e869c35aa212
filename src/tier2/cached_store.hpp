#pragma once

#include "tier2/downloads.hpp"
#include "tier2/forwarding_store.hpp"

namespace weir::tier2 {

/// Serves the ranged reads of a remote store from the local disk, and reads ahead. It starts empty,
/// and every change to the objects must go through it.
class CachedStore : public ForwardingStore {
 public:
  struct Settings {
    /// It exists, and has been through `CacheFiles::clear`.
    std::string folder;
    uint64_t disk_bytes = 0;
    ReadPattern::Successor successor;
  };

  CachedStore(Runtime& runtime, Disk& disk, MemoryBudget& memory,
              std::shared_ptr<ObjectStore> remote, const Settings& settings);

  Status put(const std::string& name, ByteView contents) override;
  Status put_file(const std::string& name, const std::string& path) override;
  Result<std::string> put_if(const std::string& name, ByteView contents,
                             const std::optional<std::string>& tag) override;
  Status read(const std::string& name, uint64_t position, std::span<char> into) override;
  Result<size_t> read_bulk(const std::string& name, uint64_t position,
                           std::span<char> into) override;
  void prefetch(const std::string& name, uint64_t position, size_t bytes) override;
  Status remove(const std::string& name) override;
  Status sweep(const std::string& folder) override;
  bool is_cached(const std::string& name) override;
  void forget(const std::string& name) override;

 private:
  /// Forgets the object after a change, even one that failed, and passes the outcome on.
  template <typename Outcome>
  Outcome changed(const std::string& name, Outcome outcome) {
    forget(name);
    return outcome;
  }

  const std::shared_ptr<ObjectStore> remote_;
  CacheFiles files_;
  Downloads downloads_;
};

}  // namespace weir::tier2
