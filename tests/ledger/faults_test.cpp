#include <gtest/gtest.h>

#include "ledger/world.hpp"

namespace weir::ledger {
namespace {

constexpr std::chrono::seconds a_long_time(3);

/// An owner that has a ledger open.
Owner& settled_owner(World& world) {
  Owner& owner = world.take_over();
  EXPECT_TRUE(
      world.run_until([&] { return owner.is_ready() && world.chain().open_ledger() != nullptr; }));
  return owner;
}

Bytes store_one(World& world, Owner& owner) {
  Bytes bytes = owner.append();
  EXPECT_TRUE(world.run_until([&] { return owner.has_all_acknowledged(); }));
  return bytes;
}

void expect_nothing_lost(World& world) {
  const Status status = world.check_nothing_is_lost();
  EXPECT_TRUE(status) << status.error().message;
}

std::set<size_t> hosts_of(const World& world, const Ledger& ledger) {
  std::set<size_t> hosts;
  for (const MemberId member : ledger.members) hosts.insert(world.addresses.at(member));
  return hosts;
}

TEST(Ledgers, AnOwnerThatStillReachesAnUnfencedMemberAcknowledgesNothing) {
  World world(1, 3);
  Owner& old = settled_owner(world);
  store_one(world, old);
  Owner& heir = world.take_over();
  heir.cut_off = {0};
  ASSERT_TRUE(world.run_until([&] { return heir.has_replayed(); }));
  old.append();
  EXPECT_FALSE(world.run_until([&] { return old.has_all_acknowledged(); }, a_long_time));
  EXPECT_EQ(old.log->state(), Log::State::deposed);
}

TEST(Ledgers, RecoveryDoesNotWaitForOneHungNodeAndTakesNoSilenceForADenial) {
  World world(2, 3);
  Owner& old = settled_owner(world);
  world.is_store_down = true;
  old.cut_off = {2};
  store_one(world, old);
  world.owners.clear();
  world.runtime.run_for(a_long_time);
  world.is_store_down = false;
  world.hosts[0].is_hung = world.hosts[1].is_hung = true;
  const Owner& heir = world.take_over();
  EXPECT_FALSE(world.run_until([&] { return heir.is_ready(); }, a_long_time));
  world.hosts[1].is_hung = false;
  ASSERT_TRUE(world.run_until([&] { return heir.is_ready(); }, 2 * world.options.patience));
  EXPECT_EQ(heir.log->inherited().second, EntryId(1));
}

TEST(Ledgers, AWipedNodeDeniesNothingAndIsRepaired) {
  World world(3, 3);
  Owner& old = settled_owner(world);
  world.is_store_down = true;
  old.cut_off = {2};
  const Bytes entry = store_one(world, old);
  world.owners.clear();
  world.runtime.run_for(a_long_time);
  world.is_store_down = false;
  world.wipe(0);
  world.start(0);
  world.crash(1, true);
  const Owner& heir = world.take_over();
  EXPECT_FALSE(world.run_until([&] { return heir.is_ready(); }, a_long_time));
  world.start(1);
  ASSERT_TRUE(world.run_until([&] { return heir.has_replayed() && world.is_repaired(); }));
  expect_nothing_lost(world);
  EXPECT_TRUE(world.damage(0, entry));
}

TEST(Ledgers, APausedOwnerAcknowledgesNothingWhenItWakes) {
  World world(4, 3);
  Owner& old = settled_owner(world);
  old.paused_until = world.runtime.now() + std::chrono::seconds(1);
  old.append();
  store_one(world, settled_owner(world));
  EXPECT_FALSE(world.run_until([&] { return old.has_all_acknowledged(); }, a_long_time));
  expect_nothing_lost(world);
}

TEST(Ledgers, DifferentEntriesThatAreDamagedOnEveryReplicaAreMended) {
  World world(5, 3);
  Owner& owner = settled_owner(world);
  std::vector<Bytes> entries;
  while (entries.size() < 3) {
    entries.push_back(store_one(world, owner));
    world.runtime.run_for(std::chrono::milliseconds(20));
  }
  world.runtime.run_for(a_long_time);
  world.owners.clear();
  for (size_t host = 0; host < 3; ++host) {
    world.crash(host, true);
    ASSERT_TRUE(world.damage(host, entries[host]));
    world.start(host);
    EXPECT_EQ(world.hosts[host].keeper->retired().size(), 1U);
  }
  expect_nothing_lost(world);
  EXPECT_TRUE(world.run_until([&] { return world.is_repaired(); }));
}

TEST(Ledgers, DamageThatAReadFindsRetiresItsMember) {
  World world(6, 3);
  const Bytes entry = store_one(world, settled_owner(world));
  world.runtime.run_for(a_long_time);
  world.owners.clear();
  ASSERT_TRUE(world.damage(0, entry) && world.damage(1, entry));
  world.hosts[2].is_hung = true;
  world.take_over();
  ASSERT_TRUE(world.run_until([&] {
    return !world.hosts[0].keeper->retired().empty() && !world.hosts[1].keeper->retired().empty();
  }));
}

TEST(Ledgers, ASlowNodeHoldsNoEntryUpAndIsLeftOutOfTheNextLedger) {
  World world(7, 4);
  Owner& owner = settled_owner(world);
  const size_t slow = *hosts_of(world, world.chain().ledgers.back()).begin();
  world.hosts[slow].is_hung = true;
  owner.append();
  EXPECT_TRUE(
      world.run_until([&] { return owner.has_all_acknowledged(); }, world.options.patience / 2));
  ASSERT_TRUE(world.run_until(
      [&] { return !hosts_of(world, world.chain().ledgers.back()).contains(slow); }));
  ASSERT_TRUE(world.run_until([&] { return world.is_repaired(); }));
  EXPECT_EQ(owner.log->held_bytes(), 0U);
}

TEST(Ledgers, WithoutAQuorumNothingIsAcknowledgedUntilThereIsOne) {
  World world(8, 3);
  Owner& owner = settled_owner(world);
  world.crash(0, true);
  store_one(world, owner);
  world.crash(1, true);
  owner.append();
  EXPECT_FALSE(world.run_until([&] { return owner.has_all_acknowledged(); }, a_long_time));
  world.start(0);
  EXPECT_TRUE(world.run_until([&] { return owner.has_all_acknowledged(); }));
  world.start(1);
  expect_nothing_lost(world);
}

TEST(Ledgers, WithoutTheStoreWritesGoOnInBoundedMemoryAndNobodyTakesOver) {
  World world(9, 3);
  Owner& owner = settled_owner(world);
  world.runtime.run_for(a_long_time);
  world.is_store_down = true;
  world.crash(0, true);
  const Owner& rival = world.take_over();
  for (int count = 0; count < 300; ++count) store_one(world, owner);
  EXPECT_LE(owner.log->held_bytes(), world.options.max_lag_bytes);
  EXPECT_EQ(rival.log->state(), Log::State::recovering);
}

TEST(Ledgers, CopiesGoToDifferentRacksAndInTimeToEveryNode) {
  World world(10, 6, 3);
  world.options.ledger_age = std::chrono::milliseconds(50);
  Owner& owner = settled_owner(world);
  while (world.chain().ledgers.size() < 20) store_one(world, owner);
  std::set<size_t> used;
  for (const Ledger& ledger : world.chain().ledgers) {
    std::set<std::string> racks;
    for (const size_t host : hosts_of(world, ledger))
      racks.insert(world.hosts[*used.insert(host).first].rack);
    EXPECT_EQ(racks.size(), ledger.members.size());
  }
  EXPECT_EQ(used.size(), 6U);
}

TEST(Ledgers, TrimmedEntriesLeaveTheDisks) {
  World world(11, 3);
  Owner& owner = settled_owner(world);
  for (int count = 0; count < 300; ++count) {
    store_one(world, owner);
    if (count % 10 == 0) owner.log->trim(world.trimmed[{}] = owner.log->acknowledged());
  }
  for (size_t host = 0; host < 3; ++host) {
    EXPECT_LE(world.hosts[host].disk->files(".journal").size(), 4U);
    world.crash(host, true);
    world.start(host);
    EXPECT_TRUE(world.hosts[host].keeper->retired().empty());
  }
  expect_nothing_lost(world);
}

TEST(Ledgers, ARetiredMemberThatIsNotNeededLeavesNoFile) {
  World world(12, 3);
  store_one(world, settled_owner(world));
  Host& host = world.hosts[0];
  const MemberId former = host.keeper->member();
  host.must_retire = true;
  world.crash(0, false);
  world.start(0);
  ASSERT_TRUE(world.run_until([&] { return world.is_repaired(); }));
  world.crash(0, false);
  const auto keeper =
      Keeper::open(world.runtime, *host.disk, {.directory = "/ledgers", .unneeded = {former}});
  EXPECT_TRUE(keeper.value()->retired().empty());
  EXPECT_TRUE(host.disk->files("/0000-").empty());
}

}  // namespace
}  // namespace weir::ledger
