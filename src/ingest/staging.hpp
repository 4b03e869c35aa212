#pragma once

#include <memory>
#include <vector>

#include "streams/streams.hpp"

/// Records that the server itself writes, for SQL and HTTP.
namespace weir::ingest {

/// A valid, uncompressed batch of nobody in particular, whose records fit its stream.
struct Encoded {
  PartitionId partition;
  Bytes batch;
};

/// The batches of a transaction that has not committed. Past a few MiB, or when memory is short,
/// they wait in a file that has no name. One thread may add while others read.
class Staging {
 public:
  struct Entry {
    streams::StreamHandle stream;
    PartitionId partition;
    size_t size_bytes = 0;
  };

  explicit Staging(streams::Streams& streams);
  ~Staging();

  /// Fails as `disk_full` rather than take over half of the space that was free. Blocks.
  [[nodiscard]] Status add(const streams::StreamHandle& stream, std::vector<Encoded> batches);

  /// Batches are numbered from 0 in the order of adding.
  [[nodiscard]] size_t count() const;
  /// Forgets all but the first `kept`.
  void truncate(size_t kept);

  [[nodiscard]] Entry entry(size_t index) const;
  /// The numbers below `end` of a stream's batches.
  [[nodiscard]] std::vector<size_t> batches_of(StreamId stream, size_t end) const;
  /// Copies a batch into `to`, where it has `record::read_padding_bytes` of capacity after it.
  /// Blocks.
  [[nodiscard]] Status read(size_t index, Bytes& to) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::ingest
