#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "base/memory.hpp"
#include "journal/file_id.hpp"
#include "shard/pack.hpp"
#include "tier2/object_store.hpp"

namespace weir::shard {

/// The objects in tier 2 as extents see them, which for a pack is decompressed. It keeps the tables
/// and blocks that were used last. A block that does not decompress reads as zeros, so that just
/// the batches in it fail their checksums. Calls block. Thread-safe.
class Objects {
 public:
  Objects(tier2::ObjectStore& store, MemoryBudget& memory) : store_(store), memory_(memory) {}

  [[nodiscard]] Status read(const journal::Location& location, char* into);
  /// See `ObjectStore::read_bulk`.
  [[nodiscard]] Result<size_t> read_bulk(journal::FileId file, uint64_t position,
                                         std::span<char> into);
  /// The range may pass the object's end.
  void prefetch(const journal::Location& location);
  /// Of a compressed pack.
  [[nodiscard]] Result<std::shared_ptr<const PackTable>> table_of(journal::FileId pack);

  /// Deletes the object, and forgets what has been read of it.
  [[nodiscard]] Status remove(journal::FileId file);
  [[nodiscard]] std::string describe(journal::FileId file) const;

 private:
  /// A pack and a block's position, or `table_place`.
  using Key = std::pair<journal::FileId, uint64_t>;
  static constexpr uint64_t table_place = UINT64_MAX;
  struct Kept {
    Key key;
    Pin contents;
    Reservation memory;
  };

  /// False if the block is damaged.
  [[nodiscard]] Result<bool> unpack(journal::FileId pack, const PackTable::Block& block,
                                    char* into);
  [[nodiscard]] Result<std::shared_ptr<const Bytes>> load(journal::FileId pack,
                                                          const PackTable::Block& block);
  [[nodiscard]] Pin find(const Key& key);
  void keep(const Key& key, Pin contents, size_t bytes);

  tier2::ObjectStore& store_;
  MemoryBudget& memory_;
  std::mutex mutex_;
  /// The one used last comes last.
  std::list<Kept> kept_;
  std::map<Key, std::list<Kept>::iterator> places_;
  size_t kept_bytes_ = 0;
};

}  // namespace weir::shard
