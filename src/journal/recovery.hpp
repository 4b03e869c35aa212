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

}  // namespace weir::journal
