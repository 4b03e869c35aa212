#pragma once

#include "groups/messages.hpp"

/// The messages of the groups that the server assigns: consumer groups and share groups.
namespace weir::groups {

/// The member epochs that a heartbeat gives in order to join, to leave, and, from a static member,
/// to leave for a while.
constexpr Generation joining_epoch{0};
constexpr Generation leaving_epoch{-1};
constexpr Generation absent_epoch{-2};

struct Subscription {
  /// Sorted, with no repeats.
  std::vector<std::string> names;
  /// In RE2's syntax, matched against whole names. None if empty.
  std::string pattern;

  void fields(this auto& self, auto& visit) { visit(self.names, self.pattern); }
  friend auto operator<=>(const Subscription&, const Subscription&) = default;
};

/// What is left out is unchanged since the member's last heartbeat.
struct Beat {
  GroupType type = GroupType::consumer;
  Sender sender;
  std::string client_id;
  std::string client_host;
  std::optional<std::string> rack;
  std::optional<int32_t> rebalance_timeout_ms;
  std::optional<std::vector<std::string>> names;
  std::optional<std::string> pattern;
  std::optional<std::string> assignor;
  std::optional<Partitions> owned;
};

struct Refusal {
  Code code = Code::none;
  std::string message;
};

struct BeatReply {
  Refusal refusal;
  std::string member_id;
  Generation epoch;
  Milliseconds interval{0};
  std::optional<Partitions> assignment;
};

struct AssigneeDescription {
  MemberName name;
  std::string rack;
  std::string client_id;
  std::string client_host;
  Generation epoch;
  bool is_classic = false;
  Subscription subscription;
  Partitions assigned;
  Partitions target;
};

struct AssignedDescription {
  Phase phase = Phase::empty;
  Generation epoch;
  Generation assignment_epoch;
  ByteView assignor;
  std::vector<AssigneeDescription> members;
};

}  // namespace weir::groups
