#include "shard/transactions.hpp"

#include <algorithm>

#include "shard/marker.hpp"

namespace weir::shard {

auto Transactions::find(ProducerId producer) const -> const Open* {
  const auto found = std::ranges::find(open_, producer, &Open::producer);
  return found == open_.end() ? nullptr : &*found;
}

Status Transactions::check(const record::Batch& batch) const {
  const Open* const open = find(batch.producer_id());
  if (open == nullptr) return {};
  if (!batch.is_transactional()) {
    return fail(ErrorCode::outside_transaction,
                "producer {} has an open transaction, and the batch is not transactional",
                open->producer);
  }
  if (!open->commits && open->epoch == batch.producer_epoch()) return {};
  return fail(ErrorCode::transaction_ending,
              "the last transaction of producer {} has not ended yet; try again", open->producer);
}

Offset Transactions::add(const record::Batch& batch, Timestamp arrival) {
  const auto found = std::ranges::find(open_, batch.producer_id(), &Open::producer);
  Offset aborted_from = Offset::max();
  if (found == open_.end()) {
    if (!batch.is_control()) {
      open_.push_back({batch.producer_id(), batch.producer_epoch(), batch.base_offset(), arrival});
    }
  } else if (batch.is_control()) {
    if (is_abort_marker(batch)) aborted_from = found->first_offset;
    open_.erase(found);
  }
  return aborted_from;
}

void Transactions::decide(const Marker& marker) {
  const auto found = std::ranges::find(open_, marker.producer, &Open::producer);
  if (found != open_.end()) found->commits = marker.commits;
}

}  // namespace weir::shard
