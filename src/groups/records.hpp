#pragma once

#include <variant>

#include "groups/heartbeats.hpp"
#include "streams/state_log.hpp"

/// What the coordinator stores. docs/groups.md describes the bytes.
namespace weir::groups {

struct StoredMember {
  MemberName name;
  Profile profile;
  Bytes assignment;

  void fields(this auto& self, auto& visit) {
    visit(self.name.id, self.name.instance, self.profile, self.assignment);
  }
};

/// A generation whose assignment is settled, or a group that has become empty.
struct StoredGroup {
  Generation generation;
  std::string protocol_type;
  std::string protocol;
  std::string leader;
  std::vector<StoredMember> members;

  void fields(this auto& self, auto& visit) {
    visit(self.generation, self.protocol_type, self.protocol, self.leader, self.members);
  }
};

/// A group that the server assigns. Its members have records of their own.
struct StoredEpoch {
  GroupType type = GroupType::consumer;
  Generation epoch;

  void fields(this auto& self, auto& visit) { visit(self.type, self.epoch); }
};

/// A partition that a member may be reading.
struct Tenure {
  StreamPartition partition;
  /// The member's epoch when it was given the partition.
  Generation since;
  /// The member must give it up, and has not yet said that it did.
  bool is_revoked = false;

  void fields(this auto& self, auto& visit) { visit(self.partition, self.since, self.is_revoked); }
};

/// A member of a group that the server assigns.
struct StoredAssignee {
  std::string instance;
  std::string rack;
  /// It has protocols and a session time-out only if the member speaks the classic protocol.
  Profile profile;
  Subscription subscription;
  std::string assignor;
  Generation epoch;
  Generation previous_epoch;
  /// In partition order.
  std::vector<Tenure> tenures;

  void fields(this auto& self, auto& visit) {
    visit(self.instance, self.rack, self.profile, self.subscription, self.assignor, self.epoch,
          self.previous_epoch, self.tenures);
  }
};

/// Makes the group a classic one. With no value, it erases a group of any type, and its offsets.
struct GroupRecord {
  std::optional<StoredGroup> value;
};

struct OffsetRecord {
  StreamPartition partition;
  std::optional<Committed> value;
  /// Ranks the commit among those of the transactions that were open. Zero if none was.
  uint64_t order = 0;
};

/// Makes the group one that the server assigns. With no value, it erases the members.
struct EpochRecord {
  std::optional<StoredEpoch> value;
};

struct AssigneeRecord {
  std::string id;
  /// An encoded `StoredAssignee`.
  std::optional<Bytes> value;
};

/// An offset that waits for its transaction.
struct PendingRecord {
  ProducerId producer;
  StreamPartition partition;
  ProducerEpoch epoch;
  Committed committed;
  uint64_t order = 0;
};

/// Ends the producer's pending offsets.
struct OutcomeRecord {
  ProducerId producer;
  bool commits = false;
};

using Record = std::variant<GroupRecord, OffsetRecord, EpochRecord, AssigneeRecord, PendingRecord,
                            OutcomeRecord>;

[[nodiscard]] streams::StateChange encode_record(const GroupKey& group, const Record& record);
[[nodiscard]] Result<std::pair<GroupKey, Record>> decode_record(ByteView key,
                                                                std::optional<ByteView> value);

/// Which partition of the internal stream holds a group. Stored data depends on the answer.
[[nodiscard]] PartitionId partition_of(const GroupKey& group, int32_t partition_count);

}  // namespace weir::groups
