#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <vector>

/// The one checker behind every fault test. Writers record what became of each write, readers
/// record what they saw, and `violations` says whether the two can both be true of a correct log.
///
/// As text, for `check_history`, a history has one event a line, in words without spaces:
///
///   write ID PARTITION KEY acknowledged OFFSET     (writes are listed in the order sent)
///   write ID PARTITION KEY refused
///   write ID PARTITION KEY unknown
///   read READER PARTITION OFFSET ID                (each reader's in the order seen)
///   complete READER                                (it read everything, after all writes ended)
///   deleted PARTITION                              (its deletion was asked for)
///   transaction committed|aborted|unknown ID...    (what its writer was told, and its writes)
///   snapshot READER                                (it read all partitions at one moment)
///
/// A partition's name includes its stream's, and differs for a stream that was created again.
///
/// Readers see committed records only. Markers and aborted records take offsets, so in a partition
/// that a transaction wrote to, a gap is a fault only if a visible record lies in it.
namespace weir::checker {

enum class Outcome { acknowledged, refused, unknown };

struct Write {
  std::string id;
  std::string partition;
  /// Acknowledged writes of one key to one partition must keep their order.
  std::string key;
  Outcome outcome = Outcome::unknown;
  int64_t offset = -1;
};

struct Read {
  /// One pass of a consumer or a query, which sees each partition in order and without gaps.
  std::string reader;
  std::string partition;
  int64_t offset = 0;
  std::string id;
};

enum class Ending { committed, aborted, unknown };

struct Transaction {
  Ending ending = Ending::unknown;
  /// The ids of its writes.
  std::vector<std::string> writes;
};

struct History {
  std::vector<Write> writes;
  std::vector<Read> reads;
  std::vector<std::string> complete_readers;
  std::vector<std::string> deleted_partitions;
  std::vector<Transaction> transactions;
  std::vector<std::string> snapshot_readers;

  /// Throws `std::invalid_argument` at a line that is not an event.
  static History parse(std::istream& text);

  /// Each starts with its kind: lost, refused, phantom, doubled, changed, misplaced, reordered,
  /// gap, aborted, torn, or unchecked if no reader was complete.
  [[nodiscard]] std::vector<std::string> violations() const;
};

}  // namespace weir::checker
