#include "shard/sources.hpp"

#include <fmt/format.h>

#include "base/document.hpp"
#include "shard/object_names.hpp"

namespace weir::shard {

Status Sources::read(const journal::Location& location, char* into, Access access) const {
  // A file enters tier 2 before it leaves the journal, so looking in this order cannot miss it.
  if (directory.holds(location.file)) {
    Status status = directory.read(location, into);
    if (status || status.error().code != ErrorCode::not_found) return status;
  }
  Status status = access == Access::sequential || history.holds(location)
                      ? history.read(location, into)
                      : objects.read(location, into);
  if (status || status.error().code != ErrorCode::not_found) return status;
  return damaged(describe(location.file), "it is missing");
}

void Sources::read_ahead(const journal::Location& location, Access access) const {
  if (directory.holds(location.file)) return;
  if (access == Access::sequential) return history.read_ahead(location);
  objects.prefetch(location);
}

Status Sources::verify(const Extent& extent, ByteView bytes) const {
  if (is_intact(extent, bytes)) return {};
  return damaged(describe(extent.location.file),
                 fmt::format("the {} at byte {}, for offsets {} to {}, fails its checksum",
                             extent.is_page() ? "index page" : "batch", extent.location.position,
                             extent.offsets.first, extent.offsets.end + -1));
}

void Sources::forget(journal::FileId file) const {
  store.forget(object_name(file));
  history.forget(file);
}

Result<bool> Sources::walk(std::span<const Extent> extents, const Filter& filter,
                           const std::function<Step(const Extent&)>& visit) const {
  const auto is_before = [&](const Extent& extent) {
    return extent.offsets.end <= filter.selection.offsets.first;
  };
  for (const Extent& extent :
       std::span(std::ranges::partition_point(extents, is_before), extents.end())) {
    if (!filter.admits(extent)) continue;
    const Step step = visit(extent);
    if (step == Step::stop) return false;
    if (step == Step::descend) {
      WEIR_LET(children, load_page(extent));
      WEIR_LET(goes_on, walk(*children, filter, visit));
      if (!goes_on) return false;
    }
  }
  return true;
}

Status Sources::for_each_batch(std::span<const Extent> extents, const Filter& filter,
                               const std::function<Result<bool>(const Extent&)>& visit) const {
  Result<bool> goes_on = true;
  WEIR_TRY(walk(extents, filter, [&](const Extent& extent) {
    if (extent.is_page()) return Step::descend;
    goes_on = visit(extent);
    return goes_on.value_or(false) ? Step::next : Step::stop;
  }));
  WEIR_TRY(goes_on);
  return {};
}

Result<Bytes> Sources::load(const Extent& extent, Access access) const {
  if (const auto block = tail.find(extent.location)) return Bytes(block->view(extent.location));
  Bytes bytes(extent.location.length, '\0');
  Status loaded =
      read(extent.location, bytes.data(), access).and_then([&] { return verify(extent, bytes); });
  if (!loaded && loaded.error().code == ErrorCode::damaged) forget(extent.location.file);
  WEIR_TRY(loaded);
  return bytes;
}

Result<std::vector<Extent>> Sources::children_of(const Extent& page, Access access) const {
  WEIR_LET(bytes, load(page, access));
  auto children = decode_extents(bytes);
  if (!children) return damaged(describe(page.location.file), "an index page does not parse");
  return std::move(*children);
}

Result<PageCache::Page> Sources::load_page(const Extent& page) const {
  if (PageCache::Page cached = pages.find(page.location)) return cached;
  // The page of a long run of batches lies among the batches and pages that are wanted next.
  const bool leads_on = page.level == 1 && page.bytes >= HistoryCache::chunk_bytes &&
                        !is_compressed(page.location.file);
  WEIR_LET(children, children_of(page, leads_on ? Access::sequential : Access::scattered));
  auto decoded = std::make_shared<const std::vector<Extent>>(std::move(children));
  pages.add(page.location, decoded);
  return decoded;
}

std::string Sources::describe(journal::FileId file) const {
  return directory.holds(file) ? directory.path_of(file) : objects.describe(file);
}

}  // namespace weir::shard
