#pragma once

#include <map>

#include "rewriter/site.hpp"

namespace weir::rewriter {

/// The bytes of an object that indexes refer to.
struct Use {
  uint64_t bytes = 0;
  /// Those of them that are no index pages.
  uint64_t batch_bytes = 0;

  void operator+=(const Use& more) {
    bytes += more.bytes;
    batch_bytes += more.batch_bytes;
  }
};
using Usage = std::map<journal::FileId, Use>;

/// Finds out from the indexes themselves what is in use, so that no count that is kept along the
/// way can be wrong and get an object deleted. Pages never change, so it remembers what lies under
/// the higher ones, as far as its memory goes, and a later census reads only the rest. Not
/// thread-safe.
class Census {
 public:
  explicit Census(const Site& site) : site_(site) {}

  /// Of every partition. It fails if any page cannot be read.
  [[nodiscard]] Result<Usage> take();
  /// Adds the extent, and what is under it from `start` on.
  [[nodiscard]] Status count(const Extent& extent, Offset start, Usage& usage,
                             bool is_root = false);
  /// Forgets the pages of an object that has been deleted.
  void forget(journal::FileId object);

 private:
  using Summary = std::vector<std::pair<journal::FileId, Use>>;
  struct Remembered {
    Summary summary;
    Reservation memory;
    uint64_t last_met = 0;
  };

  [[nodiscard]] Status count_children(const Extent& page, Offset start, Usage& usage);
  [[nodiscard]] size_t max_memory_bytes() const { return site_.memory.capacity_bytes() / 32; }
  void remember(const journal::Location& page, const Usage& usage);

  const Site& site_;
  std::map<journal::Location, Remembered> pages_;
  size_t memory_bytes_ = 0;
  uint64_t census_number_ = 0;
};

}  // namespace weir::rewriter
