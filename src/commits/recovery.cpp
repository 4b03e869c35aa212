#include "commits/recovery.hpp"

#include <fmt/format.h>

#include "record/outbox_producer.hpp"
#include "streams/adoption.hpp"

namespace weir::commits {
namespace {

Result<Manifest> read_last_manifest(const Storage& storage) {
  WEIR_LET(held, storage.holdings(*storage.checkpoints));
  const Offset end = held[manifest_partition.value].end;
  if (end == Offset()) return Manifest();
  RecordReader reader(storage, {storage.checkpoints.get(), manifest_partition}, {end + -1, end});
  WEIR_LET(record, reader.next());
  return decode_manifest(record->value);
}

Status load_chain(const Storage& storage, const Manifest& manifest, unsigned lane,
                  state::Store& store) {
  const Chain& chain = manifest.chains[lane];
  const std::set<SpaceId>& spaces = manifest.summary.lanes[lane].spaces;
  RecordReader reader(storage, {storage.checkpoints.get(), partition_of(lane)},
                      {chain.first, chain.end});
  while (true) {
    WEIR_LET(block, reader.next());
    if (!block) return {};
    WEIR_TRY(for_each_entry(block->value, [&](const Entry& entry) {
      if (entry.is_change() && spaces.contains(entry.space))
        store.restore({entry.space, state::LaneId(lane)}, entry.key, entry.new_value());
    }));
  }
}

/// An image may have later values than its note says. They are durable, so replay sets them again.
Result<std::optional<Version>> load_image(const Storage& storage, state::Store& store,
                                          Recovered& recovered) {
  WEIR_LET(held, storage.holdings(*storage.logs));
  Recovered later{recovered.manifest};
  const auto read_note = [&](ByteView note) -> std::optional<state::Store::Wanted> {
    ByteView stored_summary;
    std::vector<Version> void_versions;
    uint32_t generation = 0;
    // An adoption may have lost events that the image takes for delivered.
    if (!decode(note, generation, stored_summary, void_versions, later.replay_bytes) ||
        generation != streams::generation(storage.streams))
      return std::nullopt;
    const Result<Manifest> manifest = decode_manifest(stored_summary);
    if (!manifest || manifest->summary.version < recovered.summary.version) return std::nullopt;
    later.summary = manifest->summary;
    later.delivered = later.summary.version;
    later.void_versions.insert(void_versions.begin(), void_versions.end());
    for (unsigned lane = 0; lane < lane_count; ++lane) {
      const Offset end = later.summary.lanes[lane].log_end;
      if (end < recovered.summary.lanes[lane].log_end || end > held[lane].end) return std::nullopt;
    }
    return [&](state::Place place) {
      return later.summary.lanes[place.lane.value].spaces.contains(place.space);
    };
  };
  const std::optional<Version> latest = store.restore_image(read_note);
  if (latest) recovered = std::move(later);
  return latest;
}

/// Merges the lanes' logs, and applies the rounds that are whole.
class Replay {
 public:
  Replay(const Storage& storage, state::Store& store, Recovered& recovered)
      : storage_(storage), store_(store), recovered_(recovered), summary_(recovered.summary) {}

  Status run() {
    WEIR_LET(held, storage_.holdings(*storage_.logs));
    for (unsigned lane = 0; lane < lane_count; ++lane) {
      const Offset first = std::exchange(summary_.lanes[lane].log_end, held[lane].end);
      if (first > held[lane].end)
        return damaged_state(fmt::format("the log of lane {} ends before its checkpoint", lane));
      readers_.emplace_back(storage_, lane, streams::OffsetRange{first, held[lane].end});
      WEIR_TRY(advance(lane));
    }
    while (const std::optional<PieceHeader> header = earliest()) WEIR_TRY(take_round(*header));
    for (auto& [version, emitted] : undelivered_)
      recovered_.undelivered.push_back(std::move(emitted));
    return {};
  }

 private:
  Status advance(unsigned lane) {
    WEIR_LET(part, readers_[lane].next());
    if (part)
      recovered_.replay_bytes +=
          replay_bytes_per_piece + (part->entries ? part->entries->size() : 0);
    heads_[lane] = std::move(part);
    return {};
  }

  [[nodiscard]] std::optional<PieceHeader> earliest() const {
    std::optional<PieceHeader> found;
    for (const std::optional<Part>& head : heads_) {
      if (head && (!found || head->header.version < found->version)) found = head->header;
    }
    return found;
  }

  Status take_round(const PieceHeader& header) {
    state::Lanes present;
    state::Lanes whole;
    for (unsigned lane = 0; lane < lane_count; ++lane) {
      present[lane] = heads_[lane] && heads_[lane]->header.version == header.version;
      whole[lane] = present[lane] && heads_[lane]->entries;
    }
    // No round begins before the last has ended, so only a crash leaves one that is not whole.
    if (header.previous != summary_.version)
      return damaged_state(fmt::format("the log lacks round {}", header.previous));
    if (whole == state::Lanes(header.lanes)) {
      WEIR_TRY(apply(header, whole));
    } else {
      recovered_.void_versions.insert(header.version);
    }
    for (unsigned lane = 0; lane < lane_count; ++lane) {
      if (present[lane]) WEIR_TRY(advance(lane));
    }
    return {};
  }

  Status apply(const PieceHeader& header, state::Lanes lanes) {
    summary_.version = header.version;
    recovered_.delivered = std::max(recovered_.delivered, header.delivered);
    while (!undelivered_.empty() && undelivered_.front().first <= header.delivered)
      undelivered_.pop_front();
    for (unsigned lane = 0; lane < lane_count; ++lane) {
      if (!lanes[lane]) continue;
      WEIR_TRY(for_each_entry(*heads_[lane]->entries,
                              [&](const Entry& entry) { apply(state::LaneId(lane), entry); }));
    }
    for (const SpaceId space : std::exchange(dropped_, {})) {
      store_.restore_drop(space);
      summary_.drop(space);
    }
    return {};
  }

  void apply(state::LaneId lane, const Entry& entry) {
    if (entry.is_change()) {
      summary_.lanes[lane.value].spaces.insert(entry.space);
      store_.restore({entry.space, lane}, entry.key, entry.new_value());
    } else if (entry.kind == EntryKind::counter) {
      summary_.counters[entry.space] = entry.counter;
    } else if (entry.kind == EntryKind::drop) {
      dropped_.push_back(entry.space);
    } else {
      const record::Batch batch(entry.value);
      const uint64_t number = record::outbox_number(batch.producer_epoch(), batch.base_sequence());
      summary_.next_batch_number = std::max(summary_.next_batch_number, number + 1);
      undelivered_.emplace_back(summary_.version, Emitted{entry.destination, Bytes(entry.value)});
    }
  }

  const Storage& storage_;
  state::Store& store_;
  Recovered& recovered_;
  Summary& summary_;
  std::deque<PartReader> readers_;
  std::array<std::optional<Part>, lane_count> heads_;
  std::vector<SpaceId> dropped_;
  std::deque<std::pair<Version, Emitted>> undelivered_;
};

}  // namespace

Bytes note_for_image(const Storage& storage, const Summary& summary,
                     const std::set<Version>& void_versions, uint64_t replay_bytes) {
  return encode(streams::generation(storage.streams), encode_manifest({summary}),
                std::ranges::to<std::vector>(void_versions), replay_bytes);
}

Result<Recovered> recover(const Storage& storage, state::Store& store) {
  WEIR_LET(manifest, read_last_manifest(storage));
  Recovered recovered{
      .manifest = manifest, .summary = manifest.summary, .delivered = manifest.summary.version};
  WEIR_LET(imaged, load_image(storage, store, recovered));
  for (unsigned lane = 0; lane < lane_count && !imaged; ++lane)
    WEIR_TRY(load_chain(storage, manifest, lane, store));
  WEIR_TRY(Replay(storage, store, recovered).run());
  if (imaged > recovered.summary.version) {
    store.discard_image();
    return fail(ErrorCode::io, "the cache of tables has commits that their log lacks");
  }
  for (const auto& [space, value] : recovered.summary.counters)
    store.update_counter(space, [value](std::optional<int64_t>) { return value; });
  std::ignore = store.take_counters();
  store.publish(recovered.summary.version);
  return recovered;
}

}  // namespace weir::commits
