#pragma once

#include <memory>

#include "queues/records.hpp"
#include "record/compression.hpp"

namespace weir::queues {

/// Copies records to dead-letter streams. It works on a thread of its own, one order at a time, so
/// that decompression holds up no delivery and the copies take bounded memory. Thread-safe.
class LetterWriter {
 public:
  struct Order {
    QueueKey from;
    /// In order, and not empty.
    std::vector<DeadLetters> letters;
  };
  struct Outcome {
    /// Their copies are durable, or they have no record left to copy.
    std::vector<OffsetRange> settled;
    /// The letters from here on were not tried.
    Offset reached;
  };

  explicit LetterWriter(streams::Streams& streams);
  /// Waits for the order under way, and begins no other.
  void stop() { thread_->stop(); }

  /// Gets through a few megabytes at most. `done` runs on the writer's thread.
  void write(Order order, Callback<Outcome> done);

 private:
  struct Letter;

  [[nodiscard]] size_t batch_limit(const streams::Stream& stream) const;
  [[nodiscard]] Status copy(const Order& order, Outcome& outcome);
  [[nodiscard]] Result<streams::StreamHandle> find_or_create(const streams::Stream& source,
                                                             const std::string& name);
  [[nodiscard]] Result<std::vector<Letter>> compose(const Order& order,
                                                    const streams::Stream& source,
                                                    bool copies_record, Offset& reached);
  [[nodiscard]] Status append(const Caller& caller, streams::PartitionRef target,
                              std::vector<Letter> letters, std::vector<Offset>& refused);

  streams::Streams& streams_;
  record::Decompressor decompressor_;
  std::unique_ptr<Executor> thread_;
};

}  // namespace weir::queues
