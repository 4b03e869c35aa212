#include "shard/checkpoints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "base/document.hpp"

namespace weir::shard {
namespace {

constexpr DocumentKind checkpoint_kind{"WCKP", 3};
constexpr size_t max_chain_links = 16;

struct StoredImage {
  PartitionKey key;
  ByteView state;

  void fields(this auto& self, auto& visit) { visit(self.key, self.state); }
};

Bytes frame(const Images& images) {
  std::vector<StoredImage> list;
  list.reserve(images.size());
  for (const auto& [key, state] : images) list.push_back({key, state});
  return frame_document(checkpoint_kind, encode(list));
}

void overlay(Images& images, const PartitionKey& key, ByteView state) {
  if (state.empty()) {
    images.erase(key);
  } else {
    images[key] = state;
  }
}

std::string checkpoints_folder(ShardId shard) { return fmt::format("checkpoints/{:04}", shard); }

}  // namespace

std::string checkpoint_name(ShardId shard, const Link& link) {
  return fmt::format("{}/{:010}.checkpoint", checkpoints_folder(shard), link.number);
}

Status read_checkpoints(tier2::ObjectStore& store, const ShardPoint& point,
                        const std::function<Status(const PartitionKey&, ByteView state)>& visit) {
  std::deque<Bytes> documents;
  std::vector<StoredImage> images;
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
  for (size_t index = 0; index < images.size(); ++index) {
    const auto& [key, state] = images[index];
    const bool is_latest = index + 1 == images.size() || images[index + 1].key != key;
    if (is_latest && !state.empty()) WEIR_TRY(visit(key, state));
  }
  return {};
}

Status Checkpoints::load() {
  return read_checkpoints(store_, point_, [this](const PartitionKey& key, ByteView state) {
    images_.emplace_hint(images_.end(), key, state);
    return Status();
  });
}

std::string Checkpoints::describe() const {
  return store_.describe(checkpoints_folder(point_.shard()));
}

Status Checkpoints::extend(const journal::Position& position, const Images& changes) {
  WEIR_ASSERT(position.next_file > point_.position.next_file);
  for (const auto& [key, state] : changes) overlay(images_, key, state);
  const bool merges = is_chain_long();
  if (merges || !changes.empty()) {
    const Bytes stored = frame(merges ? images_ : changes);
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
