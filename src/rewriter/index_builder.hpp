#pragma once

#include <vector>

#include "rewriter/packs.hpp"

namespace weir::rewriter {

/// Builds an index from batches and from whole subtrees of an old one, given in offset order. Its
/// pages go into packs.
class IndexBuilder {
 public:
  explicit IndexBuilder(Packs& packs) : packs_(packs) {}

  [[nodiscard]] Status add(const Extent& extent);
  /// Levels never rise, and no level has a page's worth.
  [[nodiscard]] const std::vector<Extent>& roots() const { return roots_; }

 private:
  /// The roots of the lowest level.
  [[nodiscard]] std::span<const Extent> last_run() const;
  /// Replaces them with one page.
  [[nodiscard]] Status fold();

  Packs& packs_;
  std::vector<Extent> roots_;
};

}  // namespace weir::rewriter
