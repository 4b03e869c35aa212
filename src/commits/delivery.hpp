#pragma once

#include "commits/round.hpp"

namespace weir::commits {

/// Takes the events of some durable rounds to their streams. A partition stores each batch once,
/// however often it is sent. Not thread-safe.
class Delivery {
 public:
  /// The round must outlive the delivery. Rounds are added in order.
  void add(const Round& round);
  [[nodiscard]] size_t round_count() const { return round_count_; }
  [[nodiscard]] size_t bytes() const { return bytes_; }

  /// Sends what is left, but for the batches of streams that have been purged.
  void send(streams::Streams& streams, Callback<Outcomes> done);
  /// Takes in the outcomes of `send`. It succeeds if nothing is left to send.
  [[nodiscard]] Status note(const Outcomes& outcomes);

  /// Where the batches that are stored so far begin, as transactions that a cut leaves out.
  [[nodiscard]] const std::vector<streams::OpenTransaction>& begun() const { return begun_; }

 private:
  struct Unsent {
    shard::PartitionKey to;
    ByteView batch;
  };

  std::vector<Unsent> unsent_;
  std::vector<streams::OpenTransaction> begun_;
  size_t round_count_ = 0;
  size_t bytes_ = 0;
};

/// The same cut, but for the batches of the outbox from `begun` on.
[[nodiscard]] streams::Cut leaving_out(std::vector<streams::OpenTransaction> begun,
                                       streams::Cut cut);

}  // namespace weir::commits
