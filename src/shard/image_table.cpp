#include "shard/image_table.hpp"

#include <algorithm>

namespace weir::shard {
namespace {

/// A look-up reads through a page, and a change copies it.
constexpr size_t image_page_bytes = 2 * kib;
constexpr size_t max_images_per_merge = 1024;

size_t rough_bytes(const Image& image) {
  constexpr size_t usual_header_bytes = 8;
  return usual_header_bytes + image.state.size();
}

/// What the images of a page become with `changes`.
std::vector<Image> merge_into_page(ByteView page, std::span<const Image> changes) {
  constexpr size_t usual_count = 32;
  std::vector<Image> merged;
  merged.reserve(usual_count + changes.size());
  for (Decoder decoder(page); !decoder.at_end();) {
    Image stored;
    decoder(stored);
    for (; !changes.empty() && changes.front().key <= stored.key; changes = changes.subspan(1))
      merged.push_back(changes.front());
    if (merged.empty() || merged.back().key != stored.key) merged.push_back(stored);
  }
  merged.insert(merged.end(), changes.begin(), changes.end());
  std::erase_if(merged, [](const Image& image) { return image.state.empty(); });
  return merged;
}

}  // namespace

void ImageTable::update(std::span<const Image> images) {
  while (!images.empty()) {
    auto some = images.first(std::min(images.size(), max_images_per_merge));
    std::shared_ptr<const Bytes> replaced;
    if (!pages_.empty()) {
      // The last page also takes whatever follows it.
      const auto last = std::prev(pages_.end());
      const auto page = pages_.lower_bound(std::min(some.front().key, last->first));
      if (page != last)
        some = {some.begin(), std::ranges::upper_bound(some, page->first, {}, &Image::key)};
      replaced = std::move(page->second.images);
      pages_.erase(page);
    }
    add_pages(merge_into_page(replaced ? ByteView(*replaced) : ByteView(), some));
    images = images.subspan(some.size());
  }
}

void ImageTable::add_pages(std::span<const Image> images) {
  size_t total_bytes = 0;
  for (const Image& image : images) total_bytes += rough_bytes(image);
  // Even shares, or a full page would shed a tiny one each time that it grew.
  const size_t share_bytes = total_bytes / (total_bytes / image_page_bytes + 1);

  Encoder encoder;
  while (!images.empty()) {
    LogicalTime changed;
    size_t count = 0;
    for (size_t bytes = 0; count < images.size() && bytes <= share_bytes; ++count) {
      const Image& image = images[count];
      // A large one is kept apart, so that a change to its neighbour does not copy it.
      if (count > 0 && rough_bytes(image) > image_page_bytes) break;
      encoder(image);
      bytes += rough_bytes(image);
      changed = std::max(changed, image.changed);
    }
    pages_[images[count - 1].key] = {std::make_shared<Bytes>(encoder.view()), changed};
    encoder.clear();
    images = images.subspan(count);
  }
}

Image ImageTable::find(const PartitionKey& key) const {
  const auto page = pages_.lower_bound(key);
  if (page == pages_.end()) return {key};
  Decoder decoder(*page->second.images);
  Image image;
  decoder(image);
  while (image.key < key) decoder(image);
  return image.key == key ? image : Image{key};
}

}  // namespace weir::shard
