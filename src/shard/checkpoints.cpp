#include "shard/checkpoints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/document.hpp"

namespace weir::shard {
namespace {

constexpr DocumentKind manifest_kind{"WMAN", 1};
constexpr DocumentKind checkpoint_kind{"WCKP", 3};
constexpr std::string_view manifest_suffix = ".manifest";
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

}  // namespace

Checkpoints::Checkpoints(tier2::ObjectStore& store, ShardId shard) : store_(store), shard_(shard) {
  manifest_.position.next_file.shard = shard;
}

Result<std::vector<ShardId>> Checkpoints::list_shards(tier2::ObjectStore& store) {
  WEIR_LET(names, store.list("manifests"));
  std::vector<ShardId> shards;
  for (const std::string_view name : names) {
    ShardId shard;
    const char* const suffix = std::from_chars(name.begin(), name.end(), shard.value).ptr;
    if (std::string_view(suffix, name.end()) == manifest_suffix) shards.push_back(shard);
  }
  return shards;
}

Result<bool> Checkpoints::load() {
  auto stored = store_.get(manifest_name());
  if (!stored && stored.error().code == ErrorCode::not_found) return false;
  WEIR_TRY(stored);
  WEIR_LET(manifest, parse_document<Manifest>(manifest_kind, *stored, describe()));
  if (manifest.position.next_file.shard != shard_)
    return damaged(describe(), "it is another shard's");
  manifest_ = std::move(manifest);
  // A crash may have left this manifest visible but not durable, and recovery is about to remove
  // the journal files that it covers.
  WEIR_TRY(store_.settle(manifest_name()));
  WEIR_TRY(read_chain());
  return true;
}

Status Checkpoints::commit(const journal::Position& position, const Images& changes) {
  for (const auto& [key, state] : changes) overlay(images_, key, state);
  const bool merges = is_chain_long();
  Manifest next{position, merges ? std::vector<Link>() : manifest_.chain};
  if (merges || !changes.empty()) {
    const Bytes stored = frame(merges ? images_ : changes);
    next.chain.push_back({position.next_file.number, stored.size()});
    WEIR_TRY(store_.put(name_of(next.chain.back()), stored));
  }
  WEIR_TRY(store_.put(manifest_name(), frame_document(manifest_kind, encode(next))));
  manifest_ = std::move(next);
  // What this leaves behind is only litter, and the next merge tries again.
  if (merges) std::ignore = remove_unlinked();
  return {};
}

std::string Checkpoints::manifest_name() const {
  return fmt::format("manifests/{:04}{}", shard_, manifest_suffix);
}

std::string Checkpoints::folder() const { return fmt::format("checkpoints/{:04}", shard_); }

std::string Checkpoints::name_of(const Link& link) const {
  return fmt::format("{}/{:010}.checkpoint", folder(), link.number);
}

Status Checkpoints::read_chain() {
  for (const Link& link : manifest_.chain) {
    const std::string name = name_of(link);
    auto stored = store_.get(name);
    if (!stored && stored.error().code == ErrorCode::not_found) {
      return damaged(store_.describe(name), "it is missing");
    }
    WEIR_TRY(stored);
    WEIR_LET(list, parse_document<std::vector<StoredImage>>(checkpoint_kind, *stored,
                                                            store_.describe(name)));
    for (const StoredImage& image : list) overlay(images_, image.key, image.state);
  }
  return {};
}

bool Checkpoints::is_chain_long() const {
  const std::vector<Link>& chain = manifest_.chain;
  if (chain.empty()) return false;
  uint64_t total_bytes = 0;
  for (const Link& link : chain) total_bytes += link.bytes;
  return chain.size() >= max_chain_links || total_bytes > 4 * chain.front().bytes;
}

Status Checkpoints::remove_unlinked() {
  WEIR_LET(names, store_.list(folder()));
  for (const std::string& name : names) {
    const std::string object = folder() + "/" + name;
    if (object != name_of(manifest_.chain.front())) WEIR_TRY(store_.remove(object));
  }
  return {};
}

}  // namespace weir::shard
