#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "groups/coordinator.hpp"

namespace weir::groups {

/// A catalog that a test edits. Streams get the ids 1, 2, 3 and so on.
class FakeDirectory : public Directory {
 public:
  /// Creates the stream, or changes its count of partitions.
  void set(const std::string& name, int32_t partition_count);
  void drop(const std::string& name);

  [[nodiscard]] uint64_t version() const override { return version_; }
  [[nodiscard]] StreamHandle find(TenantId tenant, ByteView name) const override;
  [[nodiscard]] StreamHandle find(TenantId tenant, StreamId id) const override;
  [[nodiscard]] std::vector<StreamHandle> list(TenantId tenant, ByteView prefix) const override;
  [[nodiscard]] catalog::GroupConfig::Liveness liveness(const GroupKey&, GroupType) const override {
    return timing;
  }

  catalog::GroupConfig::Liveness timing;

 private:
  std::map<std::string, StreamHandle, std::less<>> streams_;
  uint64_t last_id_ = 0;
  uint64_t version_ = 0;
};

/// Plays the members, the clock and the disk of one group. Each step returns a transcript of the
/// replies that it caused, with members under their clients' names.
class Scene : public testing::Test {
 protected:
  const GroupKey key{TenantId(1), "g"};
  MemoryBudget memory{16 * mib};
  FakeDirectory directory;
  std::optional<Coordinator> coordinator{std::in_place, directory, memory, 1};
  Instant now;
  /// What each client knows of itself, and what it will send when it joins.
  std::map<std::string, Sender> clients;
  Join joining{.protocol_type = "consumer",
               .profile = {.session_timeout_ms = 10'000,
                           .rebalance_timeout_ms = 30'000,
                           .protocols = {{"range", subscription('t')}}}};
  /// What each heartbeat says besides its sender and partitions.
  Beat beating{.rebalance_timeout_ms = 30'000, .names = {{"t"}}};
  Coordinator::Write disk;

  static Bytes subscription(char topic) { return Bytes("\0\0\0\0\0\1\0\1", 8) + topic; }

  std::string join(const std::string& client);
  /// A leader gives each client the assignment "for CLIENT".
  std::string sync(const std::string& client);
  std::string heartbeat(const std::string& client);
  std::string leave(const std::string& client);
  /// Partitions are written as in "t0 t1", and a reply as the epoch and any assignment: "2 [t0]".
  /// A client that has not joined, or has left, joins.
  std::string beat(const std::string& client, const std::string& owned = "");
  std::string beat_with_epoch(const std::string& client, Generation epoch);
  std::string commit(const std::string& client, int64_t offset, uint64_t stream = 1,
                     int32_t partition = 0);
  std::string commit_in_transaction(const std::string& client, int64_t producer, int64_t offset);
  std::string end_transaction(int64_t producer, bool commits);
  std::string fetch(const std::string& client, bool requires_stable = true);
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
  [[nodiscard]] Partitions parse(const std::string& partitions) const;
  [[nodiscard]] std::string print(const Partitions& partitions) const;

 private:
  void hear(const std::string& client, Code code, const std::string& success = "ok");
  std::string heard();

  std::set<std::string> heard_;
  uint64_t runs_ = 1;
};

}  // namespace weir::groups
