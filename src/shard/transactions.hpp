#pragma once

#include <span>
#include <vector>

#include "shard/requests.hpp"

namespace weir::shard {

/// The transactions that have batches in one partition and no marker yet.
class Transactions {
 public:
  struct Open {
    ProducerId producer;
    ProducerEpoch epoch;
    Offset first_offset;
    Timestamp began;
    /// Set while its marker is on the way. Not stored: the coordinator's log has the decision.
    std::optional<bool> commits;

    void fields(this auto& self, auto& visit) {
      visit(self.producer, self.epoch, self.first_offset, self.began);
    }
  };

  /// Oldest first.
  [[nodiscard]] std::span<const Open> open() const { return open_; }
  /// Null if the producer has none.
  [[nodiscard]] const Open* find(ProducerId producer) const;

  /// Refuses a batch that would fall inside a transaction to which it does not belong.
  [[nodiscard]] Status check(const record::Batch& batch) const;
  /// `batch` is transactional and has been given its offsets. If it is a marker that aborts a
  /// transaction, returns that transaction's first offset, and otherwise `Offset::max()`.
  Offset add(const record::Batch& batch, Timestamp arrival);
  void decide(const Marker& marker);

  void fields(this auto& self, auto& visit) { visit(self.open_); }

 private:
  std::vector<Open> open_;
};

}  // namespace weir::shard
