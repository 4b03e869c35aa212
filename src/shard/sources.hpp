#pragma once

#include <functional>
#include <span>

#include "journal/directory.hpp"
#include "journal/tail_cache.hpp"
#include "shard/extent.hpp"
#include "shard/history_cache.hpp"
#include "shard/page_cache.hpp"
#include "tier2/object_store.hpp"

namespace weir::shard {

/// Whether a reader wants much of a file's bytes, in order, or a few here and there.
enum class Access { sequential, scattered };

/// What to do after meeting an extent in a walk.
enum class Step { next, descend, stop };

/// The places that hold stored bytes, newest first. Calls may block. Thread-safe.
struct Sources {
  journal::TailCache& tail;
  journal::Directory& directory;
  HistoryCache& history;
  PageCache& pages;
  Objects& objects;
  tier2::ObjectStore& store;

  /// Reads from the local journal or tier 2.
  [[nodiscard]] Status read(const journal::Location& location, char* into,
                            Access access = Access::scattered) const;
  /// Starts on a range that will be wanted next. For sequential access, also finishes.
  void read_ahead(const journal::Location& location, Access access) const;
  /// Fails, naming the file, unless `bytes` are the extent's.
  [[nodiscard]] Status verify(const Extent& extent, ByteView bytes) const;
  /// Drops all copies of an object that looks damaged: it may be mended, or the bytes may have
  /// gone wrong on their way here.
  void forget(journal::FileId file) const;
  /// A verified copy of one extent's bytes, from wherever they are.
  [[nodiscard]] Result<Bytes> load(const Extent& extent, Access access = Access::scattered) const;
  /// What a page lists. It goes through no cache.
  [[nodiscard]] Result<std::vector<Extent>> children_of(const Extent& page,
                                                        Access access = Access::scattered) const;

  /// Visits, in offset order, the extents that the filter admits, loading each page that `visit`
  /// descends into. False if `visit` stopped the walk.
  [[nodiscard]] Result<bool> walk(std::span<const Extent> extents, const Filter& filter,
                                  const std::function<Step(const Extent&)>& visit) const;
  /// Visits each batch that the filter admits, until `visit` returns false or fails.
  [[nodiscard]] Status for_each_batch(
      std::span<const Extent> extents, const Filter& filter,
      const std::function<Result<bool>(const Extent&)>& visit) const;

 private:
  [[nodiscard]] Result<PageCache::Page> load_page(const Extent& page) const;
  [[nodiscard]] std::string describe(journal::FileId file) const;
};

}  // namespace weir::shard
