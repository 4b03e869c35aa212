#pragma once

#include <optional>

#include "shard/object_names.hpp"
#include "shard/sources.hpp"

namespace weir::shard {

/// Tells, without blocking, which extents can be read whatever state tier 2 is in. One serves one
/// call, since files move on. Not thread-safe.
class Vicinity {
 public:
  explicit Vicinity(const Sources& sources) : sources_(sources) {}

  [[nodiscard]] bool holds(const Extent& extent) {
    const journal::Location& location = extent.location;
    if (std::exchange(file_, location.file) != location.file) {
      holds_file_ = sources_.directory.holds(location.file) ||
                    sources_.store.is_cached(object_name(location.file));
    }
    if (holds_file_ || (block_ && block_->holds(location))) return true;
    block_ = sources_.tail.find(location);
    return block_ || (extent.is_page() && sources_.pages.find(location));
  }

 private:
  const Sources& sources_;
  /// What was looked up last, which the next extent is likely to share.
  std::optional<journal::FileId> file_;
  bool holds_file_ = false;
  std::shared_ptr<const journal::Block> block_;
};

}  // namespace weir::shard
