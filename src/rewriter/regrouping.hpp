#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "base/runtime.hpp"
#include "journal/file_id.hpp"

namespace weir::rewriter {

/// Decides when journal files in tier 2 are regrouped and compressed. A file waits for `delay`,
/// since new records are read most. After that the work yields to heavy ingest, and waits until
/// there is enough of it, but for no longer than `max_delay`. It does no I/O.
class Regrouping {
 public:
  struct Settings {
    Duration delay;
    Duration max_delay;
    uint64_t least_bytes = 0;
  };

  Regrouping(Settings settings, Instant now) : settings_(settings), last_noted_(now) {}

  /// Takes in the bytes appended so far, and the files that are still in the journal, sorted.
  void note(Instant now, uint64_t appended_bytes, std::vector<journal::FileId> local_files);

  [[nodiscard]] bool is_due() const;
  [[nodiscard]] bool is_ingest_heavy() const { return is_ingest_heavy_; }
  /// Whether an uncompressed object has waited long enough. Only while the work is due.
  [[nodiscard]] bool takes(journal::FileId object) const;
  /// All that it takes has been done.
  void catch_up();

 private:
  struct Mark {
    Instant time;
    /// Now and at the mark before. What has left the journal lies between the two.
    uint64_t appended_bytes = 0;
    uint64_t earlier_bytes = 0;
    std::vector<journal::FileId> local_files;
  };

  const Settings settings_;
  /// One for each change of the local files, oldest first, until it is `delay` old.
  std::deque<Mark> waiting_;
  Mark latest_;
  std::optional<Mark> ripe_;
  Instant ripe_since_;
  Instant last_noted_;
  uint64_t appended_bytes_ = 0;
  bool is_ingest_heavy_ = false;
  uint64_t done_bytes_ = 0;
};

}  // namespace weir::rewriter
