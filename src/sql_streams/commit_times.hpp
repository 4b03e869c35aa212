#pragma once

#include <map>
#include <mutex>

#include "sql_streams/slice_reader.hpp"

namespace weir::sql_streams {

/// Tells when a stream's batches became visible. It reads the stream's markers once it meets a
/// batch of a transaction. Thread-safe.
class CommitTimes {
 public:
  /// The same for all the batches of a transaction. Blocks.
  [[nodiscard]] Result<LogicalTime> of(const Source& source, const streams::StoredBatch& stored);

 private:
  /// Sorted.
  using Markers = std::vector<std::pair<ProducerId, LogicalTime>>;
  static Result<Markers> read_markers(Source source);

  std::mutex mutex_;
  std::optional<Markers> markers_;
};

}  // namespace weir::sql_streams
