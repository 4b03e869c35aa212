#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "rewriter/packs.hpp"

namespace weir::rewriter {

/// Says what becomes of one partition's batches in a rewrite. It is asked in offset order.
class Editor {
 public:
  virtual ~Editor() = default;

  /// False if the batch, or all that is under the page, stays as it is and where it is.
  [[nodiscard]] virtual Result<bool> touches(const Extent& extent) = 0;

  struct Edited {
    Extent extent;
    /// Unless empty, these are stored in a pack as the extent's new bytes.
    Bytes bytes;
  };
  /// Nothing to drop the batch.
  [[nodiscard]] virtual Result<std::optional<Edited>> edit(const Extent& batch) = 0;
  /// These two are asked last.
  [[nodiscard]] virtual shard::CompactionState compaction() const = 0;
  /// Spans the committed records that have gone, if any have.
  [[nodiscard]] virtual std::optional<shard::OffsetRange> removed() const { return std::nullopt; }
};

/// The one way in which stored batches change. For some partitions of a shard, it freezes the
/// indexes, writes edited batches and new pages to packs, and then splices those in. Appends and
/// reads go on meanwhile, and a crash at any point leaves each partition as it was or as it is to
/// be.
struct Rewrite {
  ShardId shard;
  std::vector<PartitionKey> keys;
  /// Is given a partition with just its frozen extents.
  std::function<Result<std::unique_ptr<Editor>>(const Surveyed&)> make_editor;
  /// Asked just before the splices, if it is set.
  std::function<bool()> is_still_wanted;

  /// A partition with damaged data stays as it is. The others are rewritten before that is
  /// reported.
  [[nodiscard]] Status run(const Site& site, Packs& packs) const;
};

}  // namespace weir::rewriter
