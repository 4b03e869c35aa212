#pragma once

#include "record/builder.hpp"

namespace weir::record {

/// Writes the events that transactions on tables emit. No client may use it, and no partition
/// forgets it. The ids that are given out lie far below it.
///
/// A batch's epoch and base sequence together are its number. Within a partition the numbers rise,
/// with gaps, so a batch whose number is not above the last one's is already stored.
constexpr ProducerId outbox_producer(0x7000'0000'0000'0000);

constexpr unsigned sequence_bits = 31;

constexpr uint64_t outbox_number(ProducerEpoch epoch, int32_t base_sequence) {
  return static_cast<uint64_t>(epoch.value) << sequence_bits | static_cast<uint64_t>(base_sequence);
}

constexpr Producer outbox_at(uint64_t number) {
  return {outbox_producer, ProducerEpoch(static_cast<int16_t>(number >> sequence_bits)),
          static_cast<int32_t>(number % (uint64_t{1} << sequence_bits))};
}

}  // namespace weir::record
