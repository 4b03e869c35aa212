#include "rewriter/rewrite.hpp"

#include "rewriter/index_builder.hpp"

namespace weir::rewriter {
namespace {

using shard::EncodedEntry;

/// One partition's old index on its way into a new one.
struct Copy {
  const Site& site;
  Packs& packs;
  Editor& editor;
  Offset start;
  IndexBuilder index{packs};

  Status add_all(std::span<const Extent> extents) {
    for (const Extent& extent : extents) {
      if (extent.offsets.end <= start) continue;
      WEIR_TRY(site.go_on());
      WEIR_LET(is_touched, editor.touches(extent));
      if (!is_touched) {
        WEIR_TRY(index.add(extent));
      } else if (extent.is_page()) {
        WEIR_LET(children, site.sources().children_of(extent));
        WEIR_TRY(add_all(children));
      } else {
        WEIR_TRY(add_edited(extent));
      }
    }
    return {};
  }

  Status add_edited(const Extent& batch) {
    WEIR_LET(edited, editor.edit(batch));
    if (!edited) return {};
    auto& [extent, bytes] = *edited;
    if (!bytes.empty()) {
      WEIR_LET(location, packs.add_batch(bytes));
      extent.location = location;
      extent.bytes = bytes.size();
      extent.checksum = shard::checksum_of(0, bytes);
    }
    return index.add(extent);
  }
};

/// Changes no batch, so that only the frozen extents are gathered into pages again.
class Keeper final : public Editor {
 public:
  explicit Keeper(const Surveyed& partition) : state_(partition.compaction) {}

  Result<bool> touches(const Extent& /*extent*/) override { return false; }
  Result<std::optional<Edited>> edit(const Extent& batch) override { return Edited{batch}; }
  [[nodiscard]] shard::CompactionState compaction() const override { return state_; }

 private:
  shard::CompactionState state_;
};

Result<EncodedEntry> make_splice(const Site& site, Packs& packs, const Surveyed& partition,
                                 Editor& editor) {
  Copy copy{site, packs, editor, partition.held.first};
  WEIR_TRY(copy.add_all(partition.extents));
  const Bytes roots = shard::encode_extents(copy.index.roots());
  const shard::entry::Splice splice{partition.key, roots, editor.compaction()};
  if (const auto removed = editor.removed())
    return EncodedEntry(shard::entry::Revise{splice, *removed});
  return EncodedEntry(splice);
}

}  // namespace

Status Rewrite::run(const Site& site, Packs& packs) const {
  std::vector<EncodedEntry> freezes;
  freezes.reserve(keys.size());
  for (const PartitionKey& key : keys) freezes.emplace_back(shard::entry::Freeze{key});
  WEIR_TRY(site.commit(shard, std::move(freezes)));

  std::vector<EncodedEntry> splices;
  Status damage;
  Status status = site.survey(shard, keys, [&](std::vector<Surveyed> partitions) -> Status {
    for (Surveyed& partition : partitions) {
      partition.extents.resize(partition.frozen_count);
      auto splice = make_editor(partition).and_then(
          [&](const auto& editor) { return make_splice(site, packs, partition, *editor); });
      if (!splice && splice.error().code == ErrorCode::damaged) {
        damage = std::unexpected(std::move(splice).error());
        // Otherwise each failed attempt would leave more frozen extents in memory.
        Keeper keeper(partition);
        splice = make_splice(site, packs, partition, keeper);
      }
      WEIR_TRY(splice);
      splices.push_back(std::move(*splice));
    }
    return {};
  });
  if (status) status = packs.flush();
  packs.discard();
  WEIR_TRY(status);
  if (!is_still_wanted || is_still_wanted()) WEIR_TRY(site.commit(shard, std::move(splices)));
  return damage;
}

}  // namespace weir::rewriter
