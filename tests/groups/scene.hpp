#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "groups/coordinator.hpp"

namespace weir::groups {

/// Plays the members, the clock and the disk of one group. Each step returns a transcript of the
/// replies that it caused, with members under their clients' names.
class Scene : public testing::Test {
 protected:
  const GroupKey key{TenantId(1), "g"};
  MemoryBudget memory{16 * mib};
  std::optional<Coordinator> coordinator{std::in_place, memory, 1};
  Instant now;
  /// What each client knows of itself, and what it will send when it joins.
  std::map<std::string, Sender> clients;
  Join joining{.protocol_type = "consumer",
               .profile = {.session_timeout_ms = 10'000,
                           .rebalance_timeout_ms = 30'000,
                           .protocols = {{"range", subscription('t')}}}};
  Coordinator::Write disk;

  static Bytes subscription(char topic) { return Bytes("\0\0\0\0\0\1\0\1", 8) + topic; }

  std::string join(const std::string& client);
  /// A leader gives each client the assignment "for CLIENT".
  std::string sync(const std::string& client);
  std::string heartbeat(const std::string& client);
  std::string leave(const std::string& client);
  std::string commit(const std::string& client, int64_t offset, uint64_t stream = 1);
  std::string erase();
  std::string pass(Duration time);
  /// Completes every write that is under way.
  std::string store(const Status& outcome = {});
  /// Loses all that is not on the disk.
  void restart();
  /// Brings a new group of these clients to its first stable generation.
  void form(std::initializer_list<std::string> names);
  /// As "STREAM:OFFSET" for each.
  std::string offsets();

 private:
  void hear(const std::string& client, Code code, const std::string& success = "ok");
  std::string heard();

  std::set<std::string> heard_;
  uint64_t runs_ = 1;
};

}  // namespace weir::groups
