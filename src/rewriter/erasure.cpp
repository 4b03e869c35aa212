#include "rewriter/erasure.hpp"

#include <algorithm>

#include "rewriter/sieve.hpp"

namespace weir::rewriter {
namespace {

using shard::OffsetRange;

/// `sorted` has ranges that lie apart.
bool overlaps_any(std::span<const OffsetRange> sorted, const OffsetRange& offsets) {
  const auto next = std::ranges::partition_point(
      sorted, [&](const OffsetRange& range) { return range.end <= offsets.first; });
  return next != sorted.end() && next->overlaps(offsets);
}

/// Leaves compaction's state, and every marker, as it is.
class Remover : public Editor {
 public:
  Remover(const Site& site, const Surveyed& partition) : site_(site), partition_(partition) {}

  Result<std::optional<Edited>> edit(const Extent& extent) final {
    WEIR_LET(bytes, site_.sources().load(extent));
    const record::Batch batch(bytes);
    if (batch.is_control()) return Edited{extent};
    // A consumer may have to stop at the stable offset, or at any later batch.
    const Offset end = std::min(partition_.held.stable, partition_.extents.back().offsets.end);
    return sieve_.sift(extent, batch, rule_for(batch), extent.offsets.end >= end);
  }

  [[nodiscard]] shard::CompactionState compaction() const final { return partition_.compaction; }

 protected:
  [[nodiscard]] virtual Sieve::Keeps rule_for(const record::Batch& batch) const = 0;
  [[nodiscard]] const Sieve& sieve() const { return sieve_; }
  [[nodiscard]] Offset start() const { return partition_.held.first; }

 private:
  const Site& site_;
  const Surveyed& partition_;
  Sieve sieve_;
};

class Eraser final : public Remover {
 public:
  Eraser(const Site& site, const Surveyed& partition, std::span<const OffsetRange> offsets)
      : Remover(site, partition), offsets_(offsets) {}

  Result<bool> touches(const Extent& extent) override {
    return overlaps_any(offsets_, extent.offsets);
  }
  [[nodiscard]] std::optional<OffsetRange> removed() const override { return sieve().removed(); }

 private:
  [[nodiscard]] Sieve::Keeps rule_for(const record::Batch& /*batch*/) const override {
    return [this](const record::Record& record) {
      return !overlaps_any(offsets_, {record.offset, record.offset + 1});
    };
  }

  std::span<const OffsetRange> offsets_;
};

class Scrubber final : public Remover {
 public:
  Scrubber(const Site& site, const Surveyed& partition, shard::Aborts aborts)
      : Remover(site, partition), aborts_(std::move(aborts)), aborted_(aborts_.cover()) {}

  Result<bool> touches(const Extent& extent) override {
    return extent.offsets.first < start() || overlaps_any(aborted_, extent.offsets);
  }

 private:
  [[nodiscard]] Sieve::Keeps rule_for(const record::Batch& batch) const override {
    if (aborts_.holds(batch)) return nullptr;
    return [this](const record::Record& record) { return record.offset >= start(); };
  }

  shard::Aborts aborts_;
  std::vector<OffsetRange> aborted_;
};

bool may_hide_records(const Surveyed& partition) {
  return std::ranges::any_of(partition.extents, [&](const Extent& extent) {
    return extent.offsets.first < partition.held.first || extent.aborted_from != Offset::max();
  });
}

Result<std::unique_ptr<Editor>> make_scrubber(const Site& site, const Surveyed& partition) {
  WEIR_LET(aborts, shard::Aborts::find(site.sources(), partition.extents, partition.held,
                                       partition.held.end));
  return std::make_unique<Scrubber>(site, partition, std::move(aborts));
}

}  // namespace

Status erase(const Site& site, Packs& packs, const catalog::Stream& stream,
             const Erasures& erasures) {
  std::map<ShardId, std::vector<PartitionKey>> keys;
  for (const auto& [partition, offsets] : erasures) {
    const catalog::Segment* const segment = stream.segment_of(partition);
    if (segment == nullptr) {
      return fail(ErrorCode::unknown_partition, "stream {} has no partition {}", stream.name,
                  partition);
    }
    if (!offsets.empty()) keys[segment->shard].push_back({stream.id, partition});
  }
  const auto make_eraser = [&](const Surveyed& partition) {
    return std::make_unique<Eraser>(site, partition, erasures.at(partition.key.partition));
  };
  Status outcome;
  for (auto& [shard, on_shard] : keys)
    note(outcome, Rewrite{shard, std::move(on_shard), make_eraser}.run(site, packs));
  return outcome;
}

Status scrub(const Site& site, Packs& packs, std::span<const catalog::StreamHandle> streams) {
  Status outcome;
  for (const auto& [shard, on_shard] : keys_by_shard(streams)) {
    Rewrite rewrite{.shard = shard, .make_editor = std::bind_front(make_scrubber, std::cref(site))};
    WEIR_TRY(site.survey(shard, on_shard, [&](const std::vector<Surveyed>& partitions) {
      for (const Surveyed& partition : partitions) {
        if (may_hide_records(partition)) rewrite.keys.push_back(partition.key);
      }
      return Status();
    }));
    note(outcome, rewrite.run(site, packs));
  }
  return outcome;
}

}  // namespace weir::rewriter
