#pragma once

#include <functional>
#include <vector>

#include "journal/writer.hpp"

namespace weir::journal {

struct StoredEntry {
  EntryType type;
  ByteView body;
  Location location;
  Stamp stamp;
};

/// Gives `apply` each entry after `checkpointed`, then makes the files that hold them durable and
/// final. Returns where a writer goes on: in a new file and a new epoch. Blocks.
/// The file that `checkpointed` names must exist.
///
/// Where the records stop, the rest of the journal decides why:
///
/// | What follows                                  | Verdict   | Action                       |
/// |-----------------------------------------------|-----------|------------------------------|
/// | a record written after the next one was synced | damage    | fail, changing nothing       |
/// | other bytes                                   | torn tail | set them aside, and cut them |
/// | zeros or nothing                              | clean end | cut the preallocated space   |
[[nodiscard]] Result<Position> recover(Directory& directory, const Position& checkpointed,
                                       const std::function<Status(const StoredEntry&)>& apply);

/// Gives `apply` the same entries and finds the same damage as `recover`, but changes nothing.
[[nodiscard]] Status rehearse_recovery(Directory& directory, const Position& checkpointed,
                                       const std::function<Status(const StoredEntry&)>& apply);

/// Where a journal stood before the first record of `first`, for one that has no checkpoint. If
/// that record cannot be read, any later one will be found to follow a gap.
[[nodiscard]] Result<Position> position_before(Directory& directory, FileId first);

/// For a shard's files that are damaged: gives `apply` each entry that is intact, in order, and
/// calls `on_gap` wherever records that had been synced are missing. It stops at a torn tail, and
/// changes nothing.
[[nodiscard]] Status scavenge(Directory& directory, ShardId shard,
                              const std::function<Status(const StoredEntry&)>& apply,
                              const std::function<void()>& on_gap);

}  // namespace weir::journal
