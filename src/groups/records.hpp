#pragma once

#include <variant>

#include "groups/messages.hpp"
#include "streams/state_log.hpp"

/// What the coordinator stores. docs/kafka.md describes the bytes.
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

/// With no value, it erases the group's offsets as well.
struct GroupRecord {
  std::optional<StoredGroup> value;
};

struct OffsetRecord {
  StreamPartition partition;
  std::optional<Committed> value;
};

using Record = std::variant<GroupRecord, OffsetRecord>;

[[nodiscard]] streams::StateChange encode_record(const GroupKey& group, const Record& record);
[[nodiscard]] Result<std::pair<GroupKey, Record>> decode_record(ByteView key,
                                                                std::optional<ByteView> value);

/// Which partition of the internal stream holds a group. Stored data depends on the answer.
[[nodiscard]] PartitionId partition_of(const GroupKey& group, int32_t partition_count);

}  // namespace weir::groups
