#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>

#include "base/encoding.hpp"
#include "base/result.hpp"
#include "shard/requests.hpp"

namespace weir::shard {

/// What one partition remembers of its idempotent producers, so that it can tell a resent batch
/// from a new one and refuse one that would leave a gap.
class Producers {
 public:
  /// Past this, the half that wrote longest ago is forgotten.
  static constexpr size_t max_producers = 20'000;

  /// Nothing for the batch that is due next, and its first offset for one that is already stored.
  [[nodiscard]] Result<std::optional<Offset>> check(const record::Batch& batch) const;
  /// `batch` has been given its offsets. A marker may raise its producer's epoch.
  void remember(const record::Batch& batch, Timestamp arrival);
  void forget_idle_since(Timestamp cutoff);
  /// In order of their ids, and without their transactions.
  [[nodiscard]] std::vector<ProducerState> list() const;

  void fields(Encoder& encoder) const;
  void fields(Decoder& decoder);
  /// Passes over what `fields` would decode.
  static void skip(Decoder& decoder);

 private:
  struct Recent {
    int32_t first_sequence = -1;
    int32_t last_sequence = -1;
    Offset base_offset;

    void fields(this auto& self, auto& visit) {
      visit(self.first_sequence, self.last_sequence, self.base_offset);
    }
  };

  struct Producer {
    ProducerEpoch epoch;
    Timestamp last_arrival;
    /// Newest first. Clients keep five requests in flight at most.
    std::array<Recent, 5> recent;

    void fields(this auto& self, auto& visit) {
      visit(self.epoch, self.last_arrival);
      for (auto& batch : self.recent) visit(batch);
    }
  };

  void forget_oldest_half();

  absl::flat_hash_map<ProducerId, Producer> producers_;
};

}  // namespace weir::shard
