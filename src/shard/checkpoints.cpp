#include "shard/checkpoints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <ranges>

#include "base/document.hpp"

namespace weir::shard {
namespace {

constexpr DocumentKind checkpoint_kind{"WCKP", 3};
constexpr size_t max_chain_links = 16;
constexpr size_t images_per_update = 1024;

struct StoredImage {
  PartitionKey key;
  ByteView state;

  void fields(this auto& self, auto& visit) { visit(self.key, self.state); }
};

Bytes frame_changed(const Changes& changes) {
  Encoder encoder;
  encoder(changes.keys.size());
  for (const PartitionKey& key : changes.keys)
    encoder(StoredImage{key, changes.images.find(key).state});
  return frame_document(checkpoint_kind, encoder.view());
}

Bytes frame_all(const ImageTable& images) {
  size_t count = 0;
  images.for_each([&count](const Image&) { ++count; });
  Encoder encoder;
  encoder(count);
  images.for_each([&encoder](const Image& image) { encoder(StoredImage{image.key, image.state}); });
  return frame_document(checkpoint_kind, encoder.view());
}

std::string checkpoints_folder(ShardId shard) { return fmt::format("checkpoints/{:04}", shard); }

}  // namespace

std::string checkpoint_name(ShardId shard, const Link& link) {
  return fmt::format("{}/{:010}.checkpoint", checkpoints_folder(shard), link.number);
}

namespace {

struct LoadedChain {
  std::deque<Bytes> documents;
  /// The latest of each partition that is not gone, in key order.
  std::vector<StoredImage> images;
};

Result<LoadedChain> read_chain(tier2::ObjectStore& store, const ShardPoint& point) {
  LoadedChain chain;
  auto& [documents, images] = chain;
  for (const Link& link : point.chain) {
    const std::string name = checkpoint_name(point.shard(), link);
    auto stored = store.get(name);
    if (!stored && stored.error().code == ErrorCode::not_found) {
      return damaged(store.describe(name), "it is missing");
    }
    WEIR_TRY(stored);
    WEIR_LET(list, parse_document<std::vector<StoredImage>>(
                       checkpoint_kind, documents.emplace_back(std::move(*stored)),
                       store.describe(name)));
    // Each list is sorted, and merging keeps a partition's states in the order of the chain.
    const auto added = images.insert(images.end(), list.begin(), list.end());
    std::ranges::inplace_merge(images, added, {}, &StoredImage::key);
  }
  size_t kept = 0;
  for (size_t index = 0; index < images.size(); ++index) {
    const auto& [key, state] = images[index];
    const bool is_latest = index + 1 == images.size() || images[index + 1].key != key;
    if (is_latest && !state.empty()) images[kept++] = images[index];
  }
  images.resize(kept);
  return chain;
}

}  // namespace

Status read_checkpoints(tier2::ObjectStore& store, const ShardPoint& point,
                        const std::function<Status(const PartitionKey&, ByteView state)>& visit) {
  WEIR_LET(chain, read_chain(store, point));
  for (const auto& [key, state] : chain.images) WEIR_TRY(visit(key, state));
  return {};
}

Result<ImageTable> Checkpoints::load() {
  WEIR_LET(chain, read_chain(store_, point_));
  ImageTable table;
  std::vector<Image> images;
  for (const auto some : chain.images | std::views::chunk(images_per_update)) {
    images.clear();
    for (const auto& [key, state] : some) images.push_back({key, state});
    table.update(images);
  }
  return table;
}

std::string Checkpoints::describe() const {
  return store_.describe(checkpoints_folder(point_.shard()));
}

Status Checkpoints::extend(const journal::Position& position, const Changes& changes) {
  WEIR_ASSERT(position.next_file > point_.position.next_file);
  if (!changes.keys.empty()) {
    // Merging from the shard's state and not from tier 2 also replaces links that are damaged.
    const bool merges = is_chain_long();
    const Bytes stored = merges ? frame_all(changes.images) : frame_changed(changes);
    const Link link{position.next_file.number, stored.size()};
    WEIR_TRY(store_.put(checkpoint_name(point_.shard(), link), stored));
    if (merges) point_.chain.clear();
    has_replaced_ |= merges;
    point_.chain.push_back(link);
  }
  point_.position = position;
  return {};
}

Status Checkpoints::remove_replaced() {
  if (!has_replaced_) return {};
  const std::string folder = checkpoints_folder(point_.shard());
  // A later owner's checkpoints have higher numbers too.
  const std::string first_kept = checkpoint_name(point_.shard(), point_.chain.front());
  WEIR_LET(names, store_.list(folder));
  for (const std::string& name : names) {
    const std::string object = fmt::format("{}/{}", folder, name);
    if (object < first_kept) WEIR_TRY(store_.remove(object));
  }
  has_replaced_ = false;
  return {};
}

bool Checkpoints::is_chain_long() const {
  const std::vector<Link>& chain = point_.chain;
  if (chain.empty()) return false;
  uint64_t total_bytes = 0;
  for (const Link& link : chain) total_bytes += link.bytes;
  return chain.size() >= max_chain_links || total_bytes > 4 * chain.front().bytes;
}

}  // namespace weir::shard
