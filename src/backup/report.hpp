#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/ids.hpp"
#include "base/result.hpp"

namespace weir::backup {

/// Records that damage makes unreadable.
struct Loss {
  StreamId stream_id;
  /// Empty if the catalog does not have it, or cannot be read.
  std::string stream;
  PartitionId partition;
  Offset first_offset;
  Offset last_offset;
};

struct Damage {
  /// Its path or URL.
  std::string object;
  /// The first that was found in it.
  std::string problem;
  /// It is made from the records, which are not lost with it.
  bool is_derived = false;
  std::vector<Loss> losses;
  /// Whether there were more losses than a report holds.
  bool has_more_losses = false;
};

/// What a check has read, and what it found.
struct Report {
  uint64_t objects = 0;
  uint64_t bytes = 0;
  uint64_t pages = 0;
  uint64_t batches = 0;
  /// Sorted by object.
  std::vector<Damage> damage;
};

/// Is told often which object is at hand, and how much of the work is done, from 0 to 1. A failure
/// ends the work.
using Progress = std::function<Status(std::string_view object, double share)>;

}  // namespace weir::backup
