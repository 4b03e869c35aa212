#include "shard/producers.hpp"

#include <algorithm>
#include <limits>
#include <vector>

#include "record/outbox_producer.hpp"

namespace weir::shard {
namespace {

/// Sequence numbers wrap from the largest 32-bit integer to 0.
int32_t advance(int32_t sequence, int32_t steps) {
  return static_cast<int32_t>((int64_t{sequence} + steps) & std::numeric_limits<int32_t>::max());
}

int32_t last_sequence(const record::Batch& batch) {
  return advance(batch.base_sequence(), batch.last_offset_delta());
}

}  // namespace

Result<std::optional<Offset>> Producers::check(const record::Batch& batch) const {
  if (!batch.is_idempotent()) return std::nullopt;
  const auto found = producers_.find(batch.producer_id());
  if (batch.producer_id() == record::outbox_producer) {
    if (found == producers_.end()) return std::nullopt;
    const Recent& last = found->second.recent.front();
    const bool is_new = record::outbox_number(batch.producer_epoch(), batch.base_sequence()) >
                        record::outbox_number(found->second.epoch, last.first_sequence);
    return is_new ? std::nullopt : std::optional(last.base_offset);
  }
  int32_t expected = 0;
  if (found != producers_.end()) {
    const Producer& producer = found->second;
    if (batch.producer_epoch() < producer.epoch) {
      return fail(ErrorCode::stale_producer_epoch, "producer {} sent epoch {} but is at epoch {}",
                  batch.producer_id(), batch.producer_epoch(), producer.epoch);
    }
    if (batch.producer_epoch() == producer.epoch) {
      for (const Recent& recent : producer.recent) {
        if (recent.first_sequence == batch.base_sequence() &&
            recent.last_sequence == last_sequence(batch)) {
          return recent.base_offset;
        }
      }
      expected = advance(producer.recent.front().last_sequence, 1);
    }
  } else if (batch.base_sequence() != 0) {
    // Its first batch may have been refused, so this one cannot be taken on trust. Or it has been
    // forgotten, or the stream made anew, and this answer lets clients start again by themselves.
    return fail(ErrorCode::unknown_producer,
                "producer {} is not known here; it must start again at sequence 0",
                batch.producer_id());
  }
  if (batch.base_sequence() == expected) return std::nullopt;
  return fail(ErrorCode::out_of_order_sequence, "producer {} sent sequence {} where {} was due",
              batch.producer_id(), batch.base_sequence(), expected);
}

void Producers::remember(const record::Batch& batch, Timestamp arrival) {
  if (!batch.is_idempotent()) return;
  Producer& producer = producers_[batch.producer_id()];
  if (batch.producer_epoch() > producer.epoch) {
    producer = {batch.producer_epoch()};
    // Until it has a batch in this epoch, this is how recent it counts as.
    producer.recent.front().base_offset = batch.base_offset();
  }
  producer.last_arrival = arrival;
  if (!batch.is_control()) {
    std::shift_right(producer.recent.begin(), producer.recent.end(), 1);
    producer.recent.front() = {batch.base_sequence(), last_sequence(batch), batch.base_offset()};
  }
  if (producers_.size() > max_producers) forget_oldest_half();
}

void Producers::forget_idle_since(Timestamp cutoff) {
  const auto is_idle = [cutoff](const auto& entry) {
    return entry.second.last_arrival < cutoff && entry.first != record::outbox_producer;
  };
  absl::erase_if(producers_, is_idle);
}

void Producers::forget_oldest_half() {
  std::vector<Offset> latest;
  latest.reserve(producers_.size());
  for (const auto& [id, producer] : producers_)
    latest.push_back(producer.recent.front().base_offset);
  const auto middle = latest.begin() + std::ssize(latest) / 2;
  std::ranges::nth_element(latest, middle);
  absl::erase_if(producers_, [&](const auto& entry) {
    return entry.second.recent.front().base_offset < *middle &&
           entry.first != record::outbox_producer;
  });
}

std::vector<ProducerState> Producers::list() const {
  std::vector<ProducerState> states;
  states.reserve(producers_.size());
  for (const auto& [id, producer] : producers_) {
    states.push_back(
        {id, producer.epoch, producer.recent.front().last_sequence, producer.last_arrival});
  }
  std::ranges::sort(states, {}, &ProducerState::id);
  return states;
}

void Producers::fields(Encoder& encoder) const {
  // Sorted, so that equal states are equal bytes whatever the hash seed.
  const std::vector<ProducerState> states = list();
  encoder(states.size());
  for (const ProducerState& state : states) encoder(state.id);
  for (const ProducerState& state : states) encoder(producers_.at(state.id));
}

void Producers::fields(Decoder& decoder) {
  std::vector<ProducerId> ids;
  decoder(ids);
  for (const ProducerId id : ids) decoder(producers_[id]);
}

void Producers::skip(Decoder& decoder) {
  size_t count = 0;
  decoder(count);
  ProducerId id;
  for (size_t index = 0; index < count && decoder.ok(); ++index) decoder(id);
  Producer producer;
  for (size_t index = 0; index < count && decoder.ok(); ++index) decoder(producer);
}

}  // namespace weir::shard
