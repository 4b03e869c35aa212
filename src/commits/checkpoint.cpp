#include "commits/checkpoint.hpp"

#include <absl/container/flat_hash_map.h>

#include "shard/join.hpp"

namespace weir::commits {
namespace {

constexpr size_t blocks_per_write = 8;
/// How much of a log is held at once to find each key's last change.
constexpr size_t pieces_per_window = 8;

/// Appends entries to the lanes' chains, with few syncs. After a failure it stores no more.
class BlockWriter {
 public:
  explicit BlockWriter(const Checkpoint& checkpoint)
      : storage_(checkpoint.storage), is_stopping_(checkpoint.is_stopping) {}

  void begin_lane(unsigned lane) {
    end_block();
    lane_ = lane;
  }

  void add(SpaceId space, ByteView key, std::optional<ByteView> value) {
    block_.change(space, key, value);
    if (block_.view().size() >= storage_.piece_bytes) end_block();
  }

  [[nodiscard]] const Status& status() const { return status_; }

  /// Moves the ends of the chains past what has been added.
  Status finish(std::array<Chain, lane_count>& chains) {
    end_block();
    flush();
    for (unsigned lane = 0; lane < lane_count; ++lane)
      chains[lane].end = std::max(chains[lane].end, ends_[lane]);
    return status_;
  }

 private:
  void end_block() {
    if (block_.view().empty()) return;
    blocks_.push_back({lane_, storage_.batch_of({}, block_.view())});
    waiting_bytes_ += block_.view().size();
    block_.clear();
    if (waiting_bytes_ >= blocks_per_write * storage_.piece_bytes) flush();
  }

  void flush() {
    const std::vector<Round::Piece> blocks = std::exchange(blocks_, {});
    waiting_bytes_ = 0;
    if (is_stopping_) status_ = fail(ErrorCode::unavailable, "the server is stopping");
    if (!status_) return;
    std::vector<streams::Append> appends;
    appends.reserve(blocks.size());
    for (const auto& [lane, batch] : blocks)
      appends.push_back({{storage_.checkpoints.get(), partition_of(lane)}, batch});
    const Outcomes outcomes = storage_.append(appends);
    for (size_t index = 0; index < outcomes.size() && status_; ++index) {
      status_ = outcomes[index].transform([&](const streams::Appended& appended) {
        ends_[blocks[index].lane] = appended.base_offset + 1;
      });
    }
  }

  const Storage& storage_;
  const std::atomic<bool>& is_stopping_;
  unsigned lane_ = 0;
  EntryWriter block_;
  std::vector<Round::Piece> blocks_;
  size_t waiting_bytes_ = 0;
  std::array<Offset, lane_count> ends_;
  Status status_;
};

/// The last change of each key, among some parts of a lane's log.
class LastChanges {
 public:
  Status add(Bytes entries) {
    bytes_ += entries.size();
    return for_each_entry(parts_.emplace_back(std::move(entries)), [this](const Entry& entry) {
      if (!entry.is_change()) return;
      const auto [known, is_new] = places_.try_emplace({entry.space, entry.key}, changes_.size());
      if (is_new) changes_.push_back({entry.space, entry.key});
      changes_[known->second].value = entry.new_value();
    });
  }

  [[nodiscard]] size_t bytes() const { return bytes_; }

  /// Passes on those of `spaces`, and forgets all.
  void drain(const std::set<SpaceId>& spaces, BlockWriter& writer) {
    std::ranges::stable_sort(changes_, {}, &Change::space);
    for (const auto& [space, key, value] : changes_) {
      if (spaces.contains(space)) writer.add(space, key, value);
    }
    places_.erase(places_.begin(), places_.end());
    changes_.clear();
    parts_.clear();
    bytes_ = 0;
  }

 private:
  struct Change {
    SpaceId space;
    ByteView key;
    std::optional<ByteView> value;
  };

  std::deque<Bytes> parts_;
  size_t bytes_ = 0;
  std::vector<Change> changes_;
  absl::flat_hash_map<std::pair<SpaceId, ByteView>, size_t> places_;
};

/// The blocks of a failed attempt may come before these. They do no harm: they hold only values
/// that were committed since the last checkpoint, and these set all such keys again.
Status write_changes(const Checkpoint& checkpoint, unsigned lane, BlockWriter& writer) {
  const Summary::Lane& now = checkpoint.now.summary.lanes[lane];
  PartReader reader(checkpoint.storage, lane,
                    {checkpoint.last.summary.lanes[lane].log_end, now.log_end});
  LastChanges changes;
  while (writer.status()) {
    WEIR_LET(part, reader.next());
    if (!part) break;
    if (checkpoint.void_versions.contains(part->header.version)) continue;
    if (!part->entries) return damaged_state("a round in the log lacks a piece");
    WEIR_TRY(changes.add(std::move(*part->entries)));
    if (changes.bytes() >= pieces_per_window * checkpoint.storage.piece_bytes)
      changes.drain(now.spaces, writer);
  }
  changes.drain(now.spaces, writer);
  return {};
}

void write_keys(const Checkpoint& checkpoint, unsigned lane, BlockWriter& writer) {
  state::Draft draft(checkpoint.store);
  draft.begin(checkpoint.now.snapshot, false);
  state::Cursor cursor;
  for (const SpaceId space : checkpoint.now.summary.lanes[lane].spaces) {
    cursor.open(draft, {space, state::LaneId(lane)});
    while (writer.status() && cursor.next()) writer.add(space, cursor.key(), cursor.value());
  }
}

uint64_t live_bytes_in(const Checkpoint& checkpoint, unsigned lane) {
  constexpr size_t bytes_per_entry = 4;
  uint64_t live_bytes = 0;
  for (const SpaceId space : checkpoint.now.summary.lanes[lane].spaces) {
    const state::Store::Size size = checkpoint.store.size_of({space, state::LaneId(lane)});
    live_bytes += size.bytes + size.keys * bytes_per_entry;
  }
  return live_bytes;
}

bool starts_afresh(const Checkpoint& checkpoint, unsigned lane, uint64_t chain_bytes,
                   uint64_t log_bytes) {
  if (checkpoint.rewrite == Rewrite::all) return true;
  const uint64_t live_bytes = live_bytes_in(checkpoint, lane);
  return live_bytes < log_bytes || chain_bytes > 2 * live_bytes + checkpoint.storage.piece_bytes;
}

}  // namespace

Result<bool> Checkpoint::is_worthwhile(uint64_t replay_bytes) const {
  WEIR_LET(chains, storage.holdings(*storage.checkpoints));
  uint64_t live_bytes = 0;
  for (unsigned lane = 0; lane < lane_count; ++lane) {
    live_bytes += live_bytes_in(*this, lane);
    replay_bytes += chains[lane].bytes;
  }
  return replay_bytes > 2 * live_bytes;
}

Result<Manifest> Checkpoint::write() const {
  WEIR_LET(chains, storage.holdings(*storage.checkpoints));
  WEIR_LET(logs, storage.holdings(*storage.logs));
  Manifest next{now.summary, last.chains};
  BlockWriter writer(*this);
  for (unsigned lane = 0; lane < lane_count; ++lane) {
    writer.begin_lane(lane);
    if (starts_afresh(*this, lane, chains[lane].bytes, logs[lane].bytes)) {
      next.chains[lane] = {chains[lane].end, chains[lane].end};
      write_keys(*this, lane, writer);
    } else {
      WEIR_TRY(write_changes(*this, lane, writer));
    }
  }
  WEIR_TRY(writer.finish(next.chains));
  const Bytes encoded = encode_manifest(next);
  if (encoded == encode_manifest(last)) return next;
  const Bytes batch = storage.batch_of({}, encoded);
  WEIR_TRY(Result<streams::Appended>(
      storage.append({{{storage.checkpoints.get(), manifest_partition}, batch}}).front()));
  return next;
}

Status trim_behind(const Storage& storage, const Manifest& latest) {
  WEIR_LET(chains, storage.holdings(*storage.checkpoints));
  WEIR_LET(logs, storage.holdings(*storage.logs));
  std::vector<std::pair<streams::PartitionRef, Offset>> trims;
  const auto want = [&](const streams::Stream& stream, PartitionId partition, Offset start) {
    const auto& held = &stream == storage.logs.get() ? logs : chains;
    if (held[partition.value].first < start) trims.push_back({{&stream, partition}, start});
  };
  for (unsigned lane = 0; lane < lane_count; ++lane) {
    want(*storage.logs, partition_of(lane), latest.summary.lanes[lane].log_end);
    want(*storage.checkpoints, partition_of(lane), latest.chains[lane].first);
  }
  want(*storage.checkpoints, manifest_partition, chains[manifest_partition.value].end + -1);
  return shard::await_all(storage.streams.runtime(), trims.size(), [&](unsigned index, auto done) {
    storage.streams.trim({}, trims[index].first, trims[index].second, std::move(done));
  });
}

}  // namespace weir::commits
