#pragma once

#include <map>

#include "ingest/staging.hpp"
#include "record/builder.hpp"

namespace weir::ingest {

/// A batch on its way to storage.
struct Outgoing {
  streams::StreamHandle stream;
  PartitionId partition;
  Bytes batch;
};

/// The size of a stream's largest batch.
[[nodiscard]] size_t max_batch_bytes(const streams::Streams& streams,
                                     const streams::Stream& stream);
/// The size at which the batches that Weir writes are full.
[[nodiscard]] size_t full_batch_bytes(const streams::Streams& streams,
                                      const streams::Stream& stream);

/// Reads a `Staging` in order, and joins each partition's small batches, of which a transaction of
/// many statements has one for each.
class GatheredBatches {
 public:
  GatheredBatches(const streams::Streams& streams, const Staging& staging)
      : streams_(streams), staging_(staging) {}

  /// Batches of about `bytes` in all. None after the last.
  [[nodiscard]] Result<std::vector<Outgoing>> next(size_t bytes);
  /// Gives back batches whose memory can be used again.
  void recycle(std::vector<Outgoing> spent);

  /// Everything as one batch, whose first record says where it is `expected` to land, or nothing if
  /// there are several partitions or too many bytes.
  [[nodiscard]] Result<std::optional<Outgoing>> as_one(std::optional<Offset> expected);

 private:
  struct Open {
    streams::StreamHandle stream;
    record::BatchBuilder builder;
  };
  using OpenBatches = std::map<streams::PartitionKey, Open>;

  OpenBatches::iterator close(OpenBatches::iterator open, std::vector<Outgoing>& to);

  const streams::Streams& streams_;
  const Staging& staging_;
  size_t next_ = 0;
  OpenBatches open_;
  std::vector<Bytes> spare_;
};

}  // namespace weir::ingest
