#pragma once

#include <functional>
#include <span>

#include "journal/directory.hpp"
#include "journal/tail_cache.hpp"
#include "shard/extent.hpp"
#include "tier2/object_store.hpp"

namespace weir::shard {

/// What to do after meeting an extent in a walk.
enum class Step { next, descend, stop };

/// The places that hold stored bytes, newest first. Calls may block. Thread-safe.
struct Sources {
  journal::TailCache& tail;
  journal::Directory& directory;
  tier2::ObjectStore& store;

  /// Reads from the local journal or tier 2.
  [[nodiscard]] Status read(const journal::Location& location, char* into) const;
  void prefetch(journal::FileId file, uint64_t position, size_t bytes) const;
  /// Fails, naming the file, unless `bytes` are the extent's.
  [[nodiscard]] Status verify(const Extent& extent, ByteView bytes) const;
  /// A verified copy of one extent's bytes, from wherever they are.
  [[nodiscard]] Result<Bytes> load(const Extent& extent) const;

  /// Visits, in offset order, the extents that the filter admits, loading each page that `visit`
  /// descends into. False if `visit` stopped the walk.
  [[nodiscard]] Result<bool> walk(std::span<const Extent> extents, const Filter& filter,
                                  const std::function<Step(const Extent&)>& visit) const;

 private:
  [[nodiscard]] Result<std::vector<Extent>> load_page(const Extent& page) const;
  [[nodiscard]] std::string describe(journal::FileId file) const;
};

}  // namespace weir::shard
