#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "catalog/stream.hpp"
#include "kafka_wire/code.hpp"

/// What members and admin clients tell a group's coordinator, and what they hear back. The group
/// protocol is Kafka's own, so outcomes are Kafka's codes.
namespace weir::groups {

using catalog::StreamHandle;
using kafka_wire::Code;
/// A classic group's generation, or an epoch of a group that the server assigns.
using Generation = Quantity<struct GenerationTag, int32_t>;
using Milliseconds = std::chrono::milliseconds;

struct GroupKey {
  TenantId tenant;
  std::string name;

  void fields(this auto& self, auto& visit) { visit(self.tenant, self.name); }
  friend auto operator<=>(const GroupKey&, const GroupKey&) = default;
};

struct MemberName {
  /// Given out by the coordinator.
  std::string id;
  /// Chosen by a static member, which keeps its place when it restarts. Otherwise empty.
  std::string instance;
};

/// Who a request claims to come from.
struct Sender {
  MemberName member;
  Generation generation{-1};
  /// The request's version has the codes that came with member epochs.
  bool knows_epochs = false;
};

/// A way of assigning work that a member can take part in, and its subscription under it.
struct Protocol {
  std::string name;
  Bytes metadata;

  void fields(this auto& self, auto& visit) { visit(self.name, self.metadata); }
  friend bool operator==(const Protocol&, const Protocol&) = default;
};

/// What a member says about itself when it joins.
struct Profile {
  std::string client_id;
  std::string client_host;
  int32_t session_timeout_ms = 0;
  int32_t rebalance_timeout_ms = 0;
  /// Best first.
  std::vector<Protocol> protocols;

  void fields(this auto& self, auto& visit) {
    visit(self.client_id, self.client_host, self.session_timeout_ms, self.rebalance_timeout_ms,
          self.protocols);
  }
  friend bool operator==(const Profile&, const Profile&) = default;
};

struct Join {
  MemberName member;
  std::string protocol_type;
  Profile profile;
  /// The client can be sent its id first and join again with it, so a lost reply leaves no ghost.
  bool takes_id_first = false;
  /// The client can be told that it leads but need not assign.
  bool can_skip_assignment = false;
};

struct MemberDescription {
  MemberName name;
  std::string client_id;
  std::string client_host;
  Bytes metadata;
  Bytes assignment;
};

struct Joined {
  Code code = Code::none;
  std::string member_id;
  Generation generation{-1};
  std::string protocol_type;
  std::string protocol;
  std::string leader;
  /// For the leader only.
  std::vector<MemberDescription> members;
  bool skip_assignment = false;
};

struct Sync {
  Sender sender;
  std::optional<std::string> protocol_type;
  std::optional<std::string> protocol;
  /// From the leader only: member ids and what each is to do.
  std::vector<std::pair<std::string, Bytes>> assignments;
};

struct Synced {
  Code code = Code::none;
  std::string protocol_type;
  std::string protocol;
  Bytes assignment;
};

/// Stored, so the numbers stay.
enum class GroupType : uint8_t { classic = 0, consumer = 1, share = 2 };
/// Only classic groups join and sync, and only consumer groups assign and reconcile.
enum class Phase { empty, joining, syncing, assigning, reconciling, stable };

/// Kafka's names for them.
[[nodiscard]] ByteView name_of(GroupType type);
[[nodiscard]] ByteView name_of(Phase phase);

struct Description {
  Phase phase = Phase::empty;
  std::string protocol_type;
  std::string protocol;
  std::vector<MemberDescription> members;
};

struct Listing {
  std::string name;
  Phase phase = Phase::empty;
  std::string protocol_type;
  GroupType type = GroupType::classic;
};

/// Offsets belong to a stream's id and not its name, so a recreated stream starts without any.
struct StreamPartition {
  StreamId stream;
  PartitionId partition;

  void fields(this auto& self, auto& visit) { visit(self.stream, self.partition); }
  friend auto operator<=>(const StreamPartition&, const StreamPartition&) = default;
};

/// Sorted, with no repeats.
using Partitions = std::vector<StreamPartition>;

struct Committed {
  Offset offset{-1};
  LeaderEpoch leader_epoch{-1};
  std::string metadata;

  void fields(this auto& self, auto& visit) {
    visit(self.offset, self.leader_epoch, self.metadata);
  }
  friend bool operator==(const Committed&, const Committed&) = default;
};

using Offsets = std::vector<std::pair<StreamPartition, Committed>>;

struct FetchedOffsets {
  Code code = Code::none;
  Offsets offsets;
  /// Left out of `offsets`, because an open transaction may change them.
  std::vector<StreamPartition> unstable;
};

struct OpenTransaction {
  GroupKey group;
  ProducerId producer;
  ProducerEpoch epoch;
};

struct PartitionOverview {
  StreamHandle stream;
  PartitionId partition;
  std::optional<Offset> committed;
  /// Ids. Only a share group gives a partition to several members.
  std::vector<std::string> members;
};

struct Overview {
  std::string name;
  GroupType type = GroupType::classic;
  Phase phase = Phase::empty;
  size_t member_count = 0;
  /// Those that have an offset or a member.
  std::vector<PartitionOverview> partitions;
};

constexpr size_t max_offset_metadata_bytes = 4 * kib;

}  // namespace weir::groups
