#pragma once

#include <map>

#include "groups/records.hpp"

namespace weir::groups {

/// What one group's stored records add up to.
class DurableState {
 public:
  struct Ordered {
    Committed committed;
    uint64_t order = 0;
  };
  using OffsetMap = std::map<StreamPartition, Ordered>;
  struct Transaction {
    ProducerEpoch epoch;
    OffsetMap offsets;
  };
  using Assignees = std::map<std::string, Bytes>;

  void apply(Record record);
  /// Records that rebuild this state. Applying any of them to it again changes nothing.
  [[nodiscard]] std::vector<Record> records() const;

  /// At most one of these two is set.
  [[nodiscard]] const std::optional<StoredGroup>& classic() const { return classic_; }
  [[nodiscard]] const std::optional<StoredEpoch>& assigned() const { return assigned_; }
  [[nodiscard]] const Assignees& assignees() const { return assignees_; }
  [[nodiscard]] const OffsetMap& offsets() const { return offsets_; }
  [[nodiscard]] const std::map<ProducerId, Transaction>& transactions() const {
    return transactions_;
  }

  [[nodiscard]] bool has_membership() const { return classic_ || assigned_; }
  [[nodiscard]] bool has_offsets() const { return !offsets_.empty() || !transactions_.empty(); }
  /// No offset has a greater order.
  [[nodiscard]] uint64_t last_order() const { return last_order_; }
  [[nodiscard]] size_t memory_bytes() const { return membership_bytes_ + offset_bytes_; }

 private:
  void take(GroupRecord record);
  void take(OffsetRecord record);
  void take(EpochRecord record);
  void take(AssigneeRecord record);
  void take(PendingRecord record);
  void take(OutcomeRecord record);
  void set(OffsetMap& offsets, StreamPartition partition, std::optional<Ordered> value);
  void clear_membership();

  std::optional<StoredGroup> classic_;
  std::optional<StoredEpoch> assigned_;
  Assignees assignees_;
  OffsetMap offsets_;
  std::map<ProducerId, Transaction> transactions_;
  uint64_t last_order_ = 0;
  size_t membership_bytes_ = 0;
  size_t offset_bytes_ = 0;
};

}  // namespace weir::groups
