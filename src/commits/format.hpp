#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "shard/partition_key.hpp"
#include "state/ids.hpp"

/// What the streams `commits` and `checkpoints` hold. See docs/table-format.md.
namespace weir::commits {

using state::lane_count;
using state::SpaceId;
using state::Version;

/// Begins the key of every record.
constexpr uint8_t format_version = 1;

/// The partitions of `checkpoints` before this one are the lanes'.
constexpr PartitionId manifest_partition(lane_count);

constexpr PartitionId partition_of(unsigned lane) {
  return PartitionId(static_cast<int32_t>(lane));
}

/// The key of a record in a lane's log. The values of a round's pieces, joined, are entries.
struct PieceHeader {
  Version version;
  /// The last round that counts before this one.
  Version previous;
  /// The rounds up to this one have had their events delivered.
  Version delivered;
  /// A bit for each lane in which the round has a part.
  uint16_t lanes = 0;
  uint32_t index = 0;
  uint32_t count = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.version, self.previous, self.delivered, self.lanes, self.index, self.count);
  }
};

/// Begins each entry of a round's part, or of a checkpoint's block.
enum class EntryKind : uint8_t { space, put, erase, drop, counter, events };

/// Its views point into the bytes that were parsed.
struct Entry {
  EntryKind kind = EntryKind::space;
  SpaceId space;
  ByteView key;
  /// Of `events`, a batch.
  ByteView value;
  int64_t counter = 0;
  shard::PartitionKey destination;

  [[nodiscard]] bool is_change() const {
    return kind == EntryKind::put || kind == EntryKind::erase;
  }
  [[nodiscard]] std::optional<ByteView> new_value() const {
    return kind == EntryKind::put ? std::optional(value) : std::nullopt;
  }
};

/// Writes entries. Its output may follow any other's.
class EntryWriter {
 public:
  void change(SpaceId space, ByteView key, std::optional<ByteView> value);
  void drop(SpaceId space) { encoder_(EntryKind::drop, space); }
  void counter(SpaceId space, int64_t value) { encoder_(EntryKind::counter, space, value); }
  void events(shard::PartitionKey to, ByteView batch) { encoder_(EntryKind::events, to, batch); }

  [[nodiscard]] ByteView view() const { return encoder_.view(); }
  /// Keeps the buffer, unless it is large.
  void clear();

 private:
  Encoder encoder_;
  std::optional<SpaceId> space_;
};

/// Visits all but the entries that only name a space.
[[nodiscard]] Status for_each_entry(ByteView entries,
                                    const std::function<void(const Entry&)>& visit);

/// Where the rounds up to a version have left the log, and what they hold beside keys.
struct Summary {
  struct Lane {
    Offset log_end;
    /// Those that have been written to, and not dropped.
    std::set<SpaceId> spaces;
  };

  Version version;
  /// Above that of every batch that the outbox has delivered.
  uint64_t next_batch_number = 0;
  std::map<SpaceId, int64_t> counters;
  std::array<Lane, lane_count> lanes;

  void drop(SpaceId space);
};

/// A lane's blocks in `checkpoints`: all its keys as they once were, and then changes.
struct Chain {
  Offset first;
  Offset end;
};

/// Names a checkpoint.
struct Manifest {
  Summary summary;
  std::array<Chain, lane_count> chains;
};

[[nodiscard]] Bytes encode_manifest(const Manifest& manifest);
[[nodiscard]] Result<Manifest> decode_manifest(ByteView bytes);

/// What follows the version in a record's key. Fails if a later Weir wrote it.
[[nodiscard]] Result<ByteView> after_format_version(ByteView key);

/// `how` completes "the tables' stored state is damaged: ".
[[nodiscard]] std::unexpected<Error> damaged_state(std::string_view how);

}  // namespace weir::commits
