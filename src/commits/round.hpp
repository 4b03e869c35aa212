#pragma once

#include <algorithm>

#include "commits/log.hpp"
#include "commits/storage.hpp"

namespace weir::commits {

/// One commit's changes as entries. They are encoded before any lock is taken.
struct Changes {
  /// Fails if the commit could not be stored.
  [[nodiscard]] Status encode(std::span<state::Draft* const> drafts);
  void clear();

  state::Lanes lanes;
  std::array<EntryWriter, lane_count> parts;
  std::vector<state::Place> places;
  std::vector<SpaceId> dropped;
};

/// A batch on its way to a user's stream.
struct Emitted {
  shard::PartitionKey to;
  Bytes batch;
};

/// Sorts by partition, and keeps the order within each.
void sort_by_partition(auto& batches) {
  std::ranges::stable_sort(batches, {}, [](const auto& batch) { return batch.to; });
}

/// Commits that share a version, and become durable together. It is used again and again.
struct Round {
  /// A batch for a lane's log.
  struct Piece {
    unsigned lane;
    Bytes batch;
  };

  void add(const Changes& changes, std::vector<Events> more_events);
  /// Numbers the events from `next_batch_number` on, and turns all into `unstored`.
  void seal(const Storage& storage);
  /// Forgets the pieces that are stored, given the outcome of each.
  [[nodiscard]] Status note(const Outcomes& outcomes);
  void add_to(Summary& summary) const;
  void clear();

  /// Its `lanes`, `index` and `count` are left to `seal`.
  PieceHeader header;
  uint64_t next_batch_number = 0;
  std::vector<std::pair<SpaceId, int64_t>> counters;
  std::vector<Emitted> events;
  std::vector<SpaceId> dropped;
  /// Of the changes and the events.
  size_t bytes = 0;
  Reservation memory;
  /// How many of its commits are still being applied to the store.
  unsigned applying = 0;

  std::vector<Piece> unstored;
  /// What reading its pieces back would cost, in bytes.
  uint64_t replay_bytes = 0;

 private:
  void number_events();

  state::Lanes lanes_;
  std::array<Bytes, lane_count> parts_;
  std::array<Offset, lane_count> log_ends_;
  std::vector<state::Place> places_;
};

/// What it costs to read a record of the log, beside its bytes.
constexpr size_t replay_bytes_per_piece = 1 * kib;

}  // namespace weir::commits
