#pragma once

#include "views/ledger.hpp"
#include "views/workbench.hpp"

namespace weir::views {

/// The committed records of a batch, from `first` on.
struct Piece {
  PartitionId partition;
  streams::StoredBatch stored;
  Offset first;
  /// It has been read before, and comes again so that it still replaces what is older.
  bool is_replay = false;
};

/// Some batches, which stay in memory while it lives.
struct Round {
  std::vector<Piece> pieces;
  size_t bytes = 0;
  /// Nothing before the cut is left.
  bool is_last = false;
  /// Offsets that were trimmed before they were read.
  std::vector<std::pair<PartitionId, streams::OffsetRange>> lost;
  std::vector<streams::Fetched> fetched;
};

/// Reads a stream up to one cut after another. It passes an open transaction, and comes back for
/// its records at the first cut that has them. Its calls block, and raise their failures.
class StreamReader {
 public:
  /// With `dedupe` in the rules, batches come in the order of storing, across partitions.
  StreamReader(Workbench& bench, const View::Rules& rules, std::vector<Position> start)
      : positions(std::move(start)), bench_(bench), rules_(rules) {}

  [[nodiscard]] Round read(const streams::Stream& stream, const streams::Cut& cut);
  /// Notes the transactions that are open at the cut, and begin before the positions.
  void note_undecided(const streams::Stream& stream, const streams::Cut& cut);

  std::vector<Position> positions;

 private:
  [[nodiscard]] std::vector<streams::Fetched> fetch(const std::vector<streams::Read>& reads,
                                                    const streams::Cut& cut);
  void read_decided(const streams::Stream& stream, const streams::Cut& cut, Round& round);
  /// `ends` starts as the positions' offsets, and moves past what is read.
  [[nodiscard]] Round read_ahead(const streams::Stream& stream, const streams::Cut& cut,
                                 std::vector<Offset>& ends);

  Workbench& bench_;
  const View::Rules rules_;
  size_t turn_ = 0;
};

}  // namespace weir::views
