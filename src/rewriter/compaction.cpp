#include "rewriter/compaction.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "rewriter/sieve.hpp"

namespace weir::rewriter {
namespace {

/// A slot of the table, with room for it to be half empty.
constexpr size_t bytes_per_key = 96;

Offset dirty_from(const Surveyed& partition) {
  return std::max(partition.held.first, partition.compaction.clean_end);
}

/// Where the records end that may be compacted.
Result<Offset> eligible_end(const Compaction& compaction, const Surveyed& partition) {
  WEIR_LET(end,
           find_batch(compaction.site, partition, dirty_from(partition), [&](const Extent& extent) {
             return extent.last_time > compaction.horizon.time ||
                    compaction.now - extent.arrival < compaction.config.min_compaction_lag.count();
           }));
  const auto undecided = shard::undecided_in(compaction.horizon, partition.key);
  if (!undecided.empty()) end = std::min(end, undecided.front().first_offset);
  return std::min(end, partition.held.stable);
}

bool has_expired_tombstones(const Compaction& compaction, const Surveyed& partition) {
  const shard::CompactionState& state = partition.compaction;
  // A reader at an older cut may have seen a value, and be on its way to the tombstone.
  return state.tombstones_end > Offset(0) && compaction.horizon.time > partition.tombstones_time &&
         compaction.now - state.tombstones_since >= compaction.config.tombstone_retention.count();
}

class Compactor final : public Editor {
 public:
  Compactor(const Compaction& compaction, const Surveyed& partition)
      : site_(compaction.site),
        now_(compaction.now),
        state_(partition.compaction),
        end_(dirty_from(partition)) {
    if (has_expired_tombstones(compaction, partition))
      expired_end_ = std::exchange(state_.tombstones_end, Offset(0));
  }

  /// Learns the latest offset of each key among the new records below `limit`.
  Status read_keys(const Surveyed& partition, Offset limit) {
    const shard::Sources& sources = site_.sources();
    WEIR_LET(aborts, shard::Aborts::find(sources, partition.extents,
                                         {partition.held.first, std::max(limit, end_)},
                                         partition.held.end));
    aborts_ = std::move(aborts);
    if (limit <= end_) return {};
    size_t key_bytes = 0;
    // Erasure may have left no batch below the limit, and then the gap itself is clean.
    const Offset first = end_;
    if (!partition.extents.empty())
      end_ = std::max(first, std::min(limit, partition.extents.back().offsets.end));
    return sources.for_each_batch(partition.extents, {.selection = {{first, limit}}},
                                  [&](const Extent& extent) -> Result<bool> {
                                    WEIR_TRY(site_.go_on());
                                    WEIR_LET(bytes, sources.load(extent));
                                    const auto learn = [&](const record::Record& record, ByteView) {
                                      if (!record.key) return;
                                      const auto [latest, is_new] =
                                          latest_.try_emplace(*record.key);
                                      latest->second = record.offset;
                                      if (is_new) key_bytes += bytes_per_key + record.key->size();
                                    };
                                    const record::Batch batch(bytes);
                                    if (!batch.is_control() && !aborts_.holds(batch))
                                      WEIR_TRY(sieve_.for_each(batch, learn));
                                    end_ = extent.offsets.end;
                                    if (key_bytes > memory_.bytes())
                                      memory_ = site_.memory.overdraw(key_bytes + key_bytes / 8);
                                    return key_bytes < site_.memory.capacity_bytes() / 16;
                                  });
  }

  Result<bool> touches(const Extent& extent) override { return extent.offsets.first < end_; }

  Result<std::optional<Edited>> edit(const Extent& extent) override {
    WEIR_LET(bytes, site_.sources().load(extent));
    const record::Batch batch(bytes);
    const bool is_last = extent.offsets.end >= end_;
    if (batch.is_control()) {
      if (with_records_.erase(batch.producer_id()) == 0 && !is_last) return std::nullopt;
      return Edited{extent};
    }

    Sieve::Keeps rule;
    if (!aborts_.holds(batch))
      rule = [this](const record::Record& record) { return keeps(record); };
    auto edited = sieve_.sift(extent, batch, rule, is_last);
    if (sieve_.kept_count() > 0 && batch.is_transactional())
      with_records_.insert(batch.producer_id());
    return edited;
  }

  [[nodiscard]] shard::CompactionState compaction() const override {
    if (!has_tombstones_) return {.clean_end = end_};
    if (state_.tombstones_end == Offset(0)) return {end_, end_, now_};
    // Those that came since wait for the next turn.
    return {end_, state_.tombstones_end, state_.tombstones_since};
  }

  [[nodiscard]] std::optional<shard::OffsetRange> removed() const override {
    return sieve_.removed();
  }

 private:
  bool keeps(const record::Record& record) {
    if (!record.key) return true;
    const auto latest = latest_.find(*record.key);
    if (latest != latest_.end() && latest->second > record.offset) return false;
    if (record.value) return true;
    if (record.offset < expired_end_) return false;
    has_tombstones_ = true;
    return true;
  }

  const Site& site_;
  const Timestamp now_;
  shard::CompactionState state_;
  /// The batches below this are compacted.
  Offset end_;
  Offset expired_end_;
  bool has_tombstones_ = false;

  shard::Aborts aborts_;
  absl::flat_hash_map<Bytes, Offset> latest_;
  Reservation memory_;
  /// The producers whose current transaction has a record that stays.
  absl::flat_hash_set<ProducerId> with_records_;
  Sieve sieve_;
};

}  // namespace

bool may_need_compaction(const Surveyed& partition) {
  return dirty_from(partition) < partition.held.end ||
         partition.compaction.tombstones_end > Offset(0);
}

Result<bool> Compaction::is_due(const Surveyed& partition, bool is_forced) const {
  if (partition.extents.empty()) return false;
  if (has_expired_tombstones(*this, partition)) return true;
  const Offset first = dirty_from(partition);
  WEIR_LET(end, eligible_end(*this, partition));
  if (end <= first) return false;
  if (is_forced) return true;

  const uint64_t later_bytes = shard::bytes_from(partition.extents, end);
  const auto dirty_bytes =
      static_cast<double>(shard::bytes_from(partition.extents, first) - later_bytes);
  if (dirty_bytes >=
      config.min_dirty_ratio * static_cast<double>(partition.held.bytes - later_bytes))
    return true;
  if (config.max_compaction_lag == catalog::Milliseconds::max()) return false;
  bool is_overdue = false;
  WEIR_TRY(site.sources().for_each_batch(
      partition.extents, held_from(partition, first), [&](const Extent& oldest) {
        is_overdue = now - oldest.arrival >= config.max_compaction_lag.count();
        return false;
      }));
  return is_overdue;
}

Result<std::unique_ptr<Editor>> Compaction::make_editor(const Surveyed& partition) const {
  auto compactor = std::make_unique<Compactor>(*this, partition);
  WEIR_LET(end, eligible_end(*this, partition));
  WEIR_TRY(compactor->read_keys(partition, end));
  return compactor;
}

}  // namespace weir::rewriter
