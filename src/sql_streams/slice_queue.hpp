#pragma once

#include "sql_streams/portions.hpp"

namespace weir::sql_streams {

/// Shares out the batches that a scan has to read. Thread-safe. Its calls block.
class SliceQueue {
 public:
  virtual ~SliceQueue() = default;

  [[nodiscard]] virtual Result<std::optional<Portion>> next() = 0;
  /// How many threads can be kept busy.
  [[nodiscard]] virtual size_t width() const = 0;
};

/// In the stream's order. With a ranking, the batches that may have the best rows come first, and
/// those that can no longer have any never come. The plan must outlive the queue, and so must
/// `parquet` unless it is null.
[[nodiscard]] std::unique_ptr<SliceQueue> make_queue(duckdb::ClientContext& context,
                                                     const ScanPlan& plan, ParquetHistory* parquet);

/// The records among `offsets` that the plan's query may still want.
[[nodiscard]] streams::Selection still_wanted(const ScanPlan& plan, streams::OffsetRange offsets);

}  // namespace weir::sql_streams
