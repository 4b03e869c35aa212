#pragma once

#include <absl/container/btree_map.h>

#include "ingest/row_encoder.hpp"
#include "record/builder.hpp"

namespace weir::ingest {

/// The hash by which Kafka's Java client places a key.
[[nodiscard]] uint32_t murmur2(ByteView key);

/// Places records in the partitions of one stream, and builds their batches. Not thread-safe.
class PartitionedBatches {
 public:
  PartitionedBatches(streams::Streams& streams, streams::StreamHandle stream);

  /// Whether `add` would take the record.
  [[nodiscard]] std::expected<void, Refusal> check(const NewRecord& record) const;
  /// Leaves the refusal's row to the caller.
  [[nodiscard]] std::expected<void, Refusal> add(const NewRecord& record);
  /// As `RowEncoder::take`.
  [[nodiscard]] std::vector<Encoded> take(bool is_last);

 private:
  void finish(PartitionId partition, record::BatchBuilder& builder);
  void finish_all();

  const streams::StreamHandle stream_;
  const size_t max_bytes_;
  const size_t full_bytes_;
  const size_t max_open_bytes_;
  /// Where records without a key go until its batch is full.
  PartitionId sticky_;
  absl::btree_map<PartitionId, record::BatchBuilder> open_;
  size_t open_bytes_ = 0;
  std::vector<Encoded> full_;
};

}  // namespace weir::ingest
