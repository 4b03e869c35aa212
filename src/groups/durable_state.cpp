#include "groups/durable_state.hpp"

#include <algorithm>
#include <ranges>

#include "base/encoding.hpp"

namespace weir::groups {

namespace {

constexpr size_t node_bytes = 112;

size_t size_of(const DurableState::Ordered& offset) {
  return node_bytes + offset.committed.metadata.size();
}

}  // namespace

void DurableState::apply(Record record) {
  std::visit([this](auto& alternative) { take(std::move(alternative)); }, record);
}

void DurableState::take(GroupRecord record) {
  if (!record.value) {
    *this = {};
    return;
  }
  clear_membership();
  classic_ = std::move(record.value);
  membership_bytes_ = encode(*classic_).size();
}

void DurableState::take(EpochRecord record) {
  if (classic_ || !record.value) clear_membership();
  assigned_ = record.value;
}

void DurableState::take(AssigneeRecord record) {
  const size_t key_bytes = node_bytes + record.id.size();
  if (const auto old = assignees_.extract(record.id))
    membership_bytes_ -= key_bytes + old.mapped().size();
  if (!record.value) return;
  membership_bytes_ += key_bytes + record.value->size();
  assignees_.emplace(std::move(record.id), std::move(*record.value));
}

void DurableState::take(OffsetRecord record) {
  if (record.value)
    return set(offsets_, record.partition, Ordered{std::move(*record.value), record.order});
  set(offsets_, record.partition, std::nullopt);
  for (auto open = transactions_.begin(); open != transactions_.end();) {
    set(open->second.offsets, record.partition, std::nullopt);
    open = open->second.offsets.empty() ? transactions_.erase(open) : std::next(open);
  }
}

void DurableState::take(PendingRecord record) {
  Transaction& transaction = transactions_[record.producer];
  transaction.epoch = record.epoch;
  set(transaction.offsets, record.partition, Ordered{std::move(record.committed), record.order});
}

void DurableState::take(OutcomeRecord record) {
  auto ended = transactions_.extract(record.producer);
  if (!ended) return;
  for (auto& [partition, pending] : ended.mapped().offsets) {
    offset_bytes_ -= size_of(pending);
    const auto held = offsets_.find(partition);
    const bool is_latest = held == offsets_.end() || held->second.order < pending.order;
    if (record.commits && is_latest) set(offsets_, partition, std::move(pending));
  }
}

void DurableState::set(OffsetMap& offsets, StreamPartition partition,
                       std::optional<Ordered> value) {
  if (const auto old = offsets.extract(partition)) offset_bytes_ -= size_of(old.mapped());
  if (!value) return;
  offset_bytes_ += size_of(*value);
  last_order_ = std::max(last_order_, value->order);
  offsets.emplace(partition, std::move(*value));
}

void DurableState::clear_membership() {
  classic_.reset();
  assigned_.reset();
  assignees_.clear();
  membership_bytes_ = 0;
}

std::vector<Record> DurableState::records() const {
  std::vector<Record> records;
  if (classic_) records.emplace_back(GroupRecord{classic_});
  if (assigned_) records.emplace_back(EpochRecord{assigned_});
  for (const auto& [id, value] : assignees_) records.emplace_back(AssigneeRecord{id, value});
  for (const auto& [partition, offset] : offsets_) {
    records.emplace_back(OffsetRecord{partition, offset.committed, offset.order});
  }
  for (const auto& [producer, transaction] : transactions_) {
    for (const auto& [partition, offset] : transaction.offsets) {
      records.emplace_back(
          PendingRecord{producer, partition, transaction.epoch, offset.committed, offset.order});
    }
  }
  return records;
}

}  // namespace weir::groups
