#include "rewriter/index_builder.hpp"

#include <algorithm>

namespace weir::rewriter {

Status IndexBuilder::add(const Extent& extent) {
  const auto is_full = [this] { return last_run().size() == shard::ExtentMap::page_extents; };
  while (!roots_.empty() && (roots_.back().level < extent.level || is_full())) WEIR_TRY(fold());
  roots_.push_back(extent);
  while (is_full()) WEIR_TRY(fold());
  return {};
}

std::span<const Extent> IndexBuilder::last_run() const {
  const auto is_higher = [this](const Extent& root) { return root.level > roots_.back().level; };
  return {std::ranges::partition_point(roots_, is_higher), roots_.end()};
}

Status IndexBuilder::fold() {
  const std::span<const Extent> children = last_run();
  const Bytes page = shard::encode_extents(children);
  WEIR_LET(location, packs_.add_page(page));
  const Extent parent = shard::extent_of_page(children, location, page);
  roots_.resize(roots_.size() - children.size());
  roots_.push_back(parent);
  return {};
}

}  // namespace weir::rewriter
