#include "groups/scene.hpp"

namespace weir::groups {
namespace {

using namespace std::chrono_literals;

class ConsumerGroup : public Scene {
 protected:
  ConsumerGroup() { directory.set("t", 4); }

  /// Sends a heartbeat, and lets any write that it waits for complete.
  std::string tell(const std::string& client, const std::string& owned = "") {
    const std::string early = beat(client, owned);
    return early + store();
  }
  std::string tell_epoch(const std::string& client, Generation epoch) {
    const std::string early = beat_with_epoch(client, epoch);
    return early + store();
  }
  /// Leaves a with t0 and t1, and b with t2 and t3, in epoch 3.
  void form_pair() {
    tell("a");
    tell("b");
    tell("a", "t0 t1 t2 t3");
    tell("a", "t0 t1");
    ASSERT_EQ(tell("b"), "b: 3 [t2 t3]");
  }
  [[nodiscard]] Listing listing() const { return coordinator->list(key.tenant).at(0); }
};

TEST_F(ConsumerGroup, GivesAPartitionToItsNewOwnerOnlyOnceTheOldOneHasLetGo) {
  EXPECT_EQ(beat("a"), "");
  EXPECT_EQ(store(), "a: 2 [t0 t1 t2 t3]");
  EXPECT_EQ(tell("b"), "b: 3 []");
  EXPECT_EQ(listing().phase, Phase::reconciling);
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 2 [t0 t1]");
  EXPECT_EQ(tell("a", "t0 t1 t2"), "a: 2 [t0 t1]");
  EXPECT_EQ(tell("b"), "b: 3 []");
  EXPECT_EQ(tell("a", "t0 t1"), "a: 3 [t0 t1]");
  EXPECT_EQ(tell("b"), "b: 3 [t2 t3]");
  EXPECT_EQ(listing().phase, Phase::stable);
  EXPECT_EQ(tell_epoch("a", leaving_epoch), "a: -1");
  EXPECT_EQ(listing().phase, Phase::assigning);
  EXPECT_EQ(tell("b", "t2 t3"), "b: 4 [t0 t1 t2 t3]");
}

TEST_F(ConsumerGroup, WritesNothingForAHeartbeatThatChangesNothing) {
  form_pair();
  beating = {};
  EXPECT_EQ(beat("a", "t0 t1"), "a: 3");
  EXPECT_TRUE(coordinator->take_writes().empty());
}

TEST_F(ConsumerGroup, ForgivesALostReplyAndFencesAnyOtherEpoch) {
  form_pair();
  beating.owned = parse("t0 t1");
  EXPECT_EQ(tell_epoch("a", Generation(2)), "a: 3 [t0 t1]");
  EXPECT_EQ(tell_epoch("a", Generation(1)), "a: fenced epoch");
  EXPECT_EQ(tell_epoch("a", Generation(4)), "a: fenced epoch");
  beating.owned = parse("t0 t1 t2");
  EXPECT_EQ(tell_epoch("a", Generation(2)), "a: fenced epoch");
}

TEST_F(ConsumerGroup, AMemberFromAnOldEpochCannotCommitForAPartitionThatItLost) {
  form_pair();
  clients["zombie"] = {{"a"}, Generation(2), true};
  EXPECT_EQ(commit("zombie", 1, 1, 2), "zombie: stale epoch");
  EXPECT_EQ(commit("zombie", 1, 1, 0), "");
  EXPECT_EQ(store(), "zombie: ok");
  tell_epoch("b", leaving_epoch);
  EXPECT_EQ(commit("b", 2, 1, 2), "b: unknown member");
  EXPECT_EQ(tell("a", "t0 t1"), "a: 4 [t0 t1 t2 t3]");
  restart();
  EXPECT_EQ(commit("zombie", 3, 1, 2), "zombie: stale epoch");
  EXPECT_EQ(fetch("zombie"), "zombie: stale epoch");
  EXPECT_EQ(fetch("a"), "a: 1");
  clients["zombie"].generation = Generation(1);
  EXPECT_EQ(commit_in_transaction("zombie", 7, 4), "zombie: stale epoch");
  clients["zombie"].knows_epochs = false;
  EXPECT_EQ(commit_in_transaction("zombie", 7, 4), "zombie: old generation");
  EXPECT_EQ(commit("outsider", 5), "outsider: unknown member");
  EXPECT_EQ(offsets(), "1:1");
}

TEST_F(ConsumerGroup, RemovesAMemberWhoseConfiguredSessionEnds) {
  directory.timing.session_timeout = 10s;
  form_pair();
  pass(9s);
  EXPECT_EQ(tell("b", "t2 t3"), "b: 3 [t2 t3]");
  pass(1s);
  store();
  EXPECT_EQ(tell("b", "t2 t3"), "b: 4 [t0 t1 t2 t3]");
  EXPECT_EQ(tell("a", "t0 t1"), "a: unknown member");
}

TEST_F(ConsumerGroup, RemovesAMemberThatDoesNotLetGoInTime) {
  tell("a");
  tell("b");
  tell("a", "t0 t1 t2 t3");
  pass(29s);
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 2 [t0 t1]");
  pass(1s);
  store();
  EXPECT_EQ(tell("b"), "b: 4 [t0 t1 t2 t3]");
}

TEST_F(ConsumerGroup, GivesFiveMinutesToAMemberThatJoinsWithOnlyItsSubscription) {
  directory.timing.session_timeout = 10min;
  beating = {.names = beating.names};
  clients["a"].member.id = "a";
  EXPECT_EQ(tell_epoch("a", joining_epoch), "a: 2 [t0 t1 t2 t3]");
  tell("b");
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 2 [t0 t1]");
  pass(5min - 1s);
  EXPECT_EQ(tell("b"), "b: 3");
  pass(1s);
  store();
  EXPECT_EQ(tell("b"), "b: 4 [t0 t1 t2 t3]");
}

TEST_F(ConsumerGroup, KeepsAStaticMembersPartitionsWhileItIsAway) {
  clients["a"].member.instance = clients["again"].member.instance = "one";
  form_pair();
  EXPECT_EQ(tell("again"), "again: instance in use");
  EXPECT_EQ(tell_epoch("a", absent_epoch), "a: -2");
  restart();
  EXPECT_EQ(tell("b", "t2 t3"), "b: 3 [t2 t3]");
  EXPECT_EQ(tell("again"), "again: 3 [t0 t1]");
  EXPECT_EQ(tell_epoch("a", Generation(3)), "a: fenced");
  restart();
  EXPECT_EQ(coordinator->describe(key, GroupType::consumer)->members.size(), 2);
}

TEST_F(ConsumerGroup, FollowsStreamsThatAreCreatedGrownAndDeleted) {
  beating.names.reset();
  beating.pattern = "log-.*|x";
  EXPECT_EQ(tell("a"), "a: 2 []");
  for (const char* name : {"log-a", "x", "xx", "my-log-a"}) directory.set(name, 1);
  EXPECT_EQ(tell("a"), "a: 3 [log-a0 x0]");
  directory.set("x", 2);
  EXPECT_EQ(tell("a", "log-a0 x0"), "a: 4 [log-a0 x0 x1]");
  directory.drop("log-a");
  EXPECT_EQ(tell("a", "x0 x1"), "a: 5 [x0 x1]");
  beating.pattern = "(";
  EXPECT_EQ(tell("a", "x0 x1"), "a: bad pattern");
  beating.pattern = "(?i)X";
  tell("a", "x0 x1");
  pass(Group::gathering_time);
  EXPECT_EQ(tell("a", "x0 x1"), "a: 6 [x0 x1]");
}

TEST_F(ConsumerGroup, AssignsOnceForABurstOfChangedSubscriptions) {
  for (const char* name : {"u", "v"}) directory.set(name, 1);
  EXPECT_EQ(tell("a"), "a: 2 [t0 t1 t2 t3]");
  for (const char* name : {"u", "v"}) {
    beating.names = {name};
    EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 2 [t0 t1 t2 t3]");
    pass(Group::gathering_time / 2);
  }
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 2 []");
  EXPECT_EQ(tell("a"), "a: 4 [v0]");
}

TEST_F(ConsumerGroup, CarriesOnFromTheMiddleOfARebalanceAfterARestart) {
  tell("a");
  tell("b");
  tell("a", "t0 t1 t2 t3");
  restart();
  store();
  EXPECT_EQ(tell("b"), "b: 4 []");
  EXPECT_EQ(tell("a", "t0 t1"), "a: 4 [t0 t1]");
  EXPECT_EQ(tell("b"), "b: 4 [t2 t3]");
  restart();
  EXPECT_EQ(beat("b", "t2 t3"), "b: 4 [t2 t3]");
}

TEST_F(ConsumerGroup, TellsNobodyOfAStateThatCouldNotBeStored) {
  beat("a");
  EXPECT_EQ(beat("b"), "");
  EXPECT_EQ(store(fail(ErrorCode::disk_full, "full")), "a: unavailable");
  EXPECT_EQ(store(), "b: 3 []");
  restart();
  EXPECT_EQ(coordinator->describe(key, GroupType::consumer)->members.size(), 2);
}

TEST_F(ConsumerGroup, AdmitsNothingNewPastItsLimits) {
  tell("a");
  for (const char* name : {"u", "v"}) directory.set(name, 100'000);
  beating.pattern = ".*";
  EXPECT_EQ(tell("b"), "b: group full");
  beating.pattern.reset();
  std::optional all = memory.overdraw(memory.capacity_bytes());
  EXPECT_EQ(tell("b"), "b: group full");
  directory.set("t", 5);
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 2 [t0 t1 t2 t3]");
  all.reset();
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 3 [t0 t1 t2 t3 t4]");
}

TEST_F(ConsumerGroup, ThatHasOutgrownItsLimitsKeepsWhatItHasThroughARestart) {
  beating.pattern = ".*";
  form_pair();
  for (const char* name : {"u", "v"}) directory.set(name, 100'000);
  EXPECT_EQ(tell("a", "t0 t1"), "a: 3 [t0 t1]");
  restart();
  EXPECT_EQ(tell("b", "t2 t3"), "b: 3 [t2 t3]");
  directory.drop("u");
  directory.drop("v");
  directory.set("w", 2);
  EXPECT_EQ(tell("a", "t0 t1"), "a: 4 [t0 t1 w0]");
}

TEST_F(ConsumerGroup, ThatIsLargeAssignsOnceForMembersThatArriveTogether) {
  directory.set("t", 3000);
  tell("a");
  EXPECT_EQ(tell("b"), "b: 2 []");
  EXPECT_EQ(tell("c"), "c: 2 []");
  EXPECT_EQ(listing().phase, Phase::assigning);
  pass(100ms);
  EXPECT_EQ(tell("c"), "c: 4 []");
  const auto group = coordinator->describe(key, GroupType::consumer).value();
  for (const auto& member : group.members) EXPECT_EQ(member.target.size(), 1000);
}

TEST_F(ConsumerGroup, AMemberThatRejoinsBetweenAssignmentsCannotCommitWithItsOldEpoch) {
  directory.set("t", 3000);
  tell("a");
  pass(100ms);
  tell("b");
  clients["zombie"] = clients["b"];
  tell_epoch("b", leaving_epoch);
  EXPECT_EQ(tell("b"), "b: 3 []");
  ASSERT_EQ(clients["zombie"].generation, Generation(3));
  EXPECT_EQ(commit("zombie", 1), "zombie: stale epoch");
  EXPECT_EQ(commit_in_transaction("zombie", 7, 1), "zombie: stale epoch");
}

TEST_F(ConsumerGroup, GivesANewcomerItsNamedStreamsBeforeItsPatterns) {
  directory.set("u", 1);
  beating.pattern = "u";
  EXPECT_EQ(tell("a"), "a: 2 [t0 t1 t2 t3]");
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 2 [t0 t1 t2 t3 u0]");
}

TEST_F(ConsumerGroup, LeavesNothingBehindOnceUnused) {
  form_pair();
  pass(45s);
  store();
  EXPECT_EQ(listing().phase, Phase::empty);
  pass(Coordinator::unused_group_lifetime);
  store();
  EXPECT_EQ(memory.used_bytes(), 0);
  restart();
  EXPECT_TRUE(coordinator->list(key.tenant).empty());
}

TEST_F(ConsumerGroup, ReportsPositionsAndOwners) {
  form_pair();
  commit("a", 9, 1, 1);
  store();
  std::string positions;
  for (const auto& position : coordinator->positions())
    positions += fmt::format("{}:{} ", position.key.partition, position.offset);
  EXPECT_EQ(positions, "0:0 1:9 2:0 3:0 ");
  const Overview overview = coordinator->overview(key.tenant).at(0);
  std::string rows;
  for (const auto& row : overview.partitions)
    rows += fmt::format("{}:{} ", row.members.at(0), row.committed.value_or(Offset(-1)));
  EXPECT_EQ(rows, "a:-1 a:9 b:-1 b:-1 ");
  EXPECT_EQ(overview.member_count, 2);
}

TEST_F(ConsumerGroup, ChangesTypeWhileEmptyAndKeepsItsOffsets) {
  commit("outsider", 5);
  store();
  tell("a");
  tell_epoch("a", leaving_epoch);
  EXPECT_EQ(listing().type, GroupType::consumer);
  form({"old"});
  restart();
  EXPECT_EQ(listing().type, GroupType::classic);
  EXPECT_EQ(offsets(), "1:5");
}

TEST_F(ConsumerGroup, TakesOverALiveClassicGroupAndHandsItBack) {
  join("old");
  EXPECT_EQ(tell("new"), "new: try again");
  pass(Group::gathering_time);
  const Bytes all = ConsumerProtocol{directory, key.tenant}.write_assignment(parse("t0 t1 t2 t3"));
  coordinator->sync(now, key,
                    {.sender = clients["old"], .assignments = {{clients["old"].member.id, all}}},
                    [](const Synced&) {});
  store();
  EXPECT_EQ(tell("new"), "new: 2 []");
  restart();
  store();
  EXPECT_EQ(heartbeat("old"), "old: rejoin");
  join("old");
  EXPECT_EQ(store(), "old: range 3");
  EXPECT_EQ(sync("old"), "old: [t0 t1]");
  EXPECT_EQ(heartbeat("old"), "old: ok");
  EXPECT_EQ(tell("new"), "new: 3 [t2 t3]");

  tell_epoch("new", leaving_epoch);
  EXPECT_EQ(heartbeat("old"), "old: rejoin");
  join("old");
  store();
  EXPECT_EQ(listing().type, GroupType::classic);
  EXPECT_EQ(join("old"), "old: range 5 leads old");
}

TEST_F(ConsumerGroup, DoesNotTakeOverAGroupWhoseAssignmentsItCannotRead) {
  form({"old"});
  EXPECT_EQ(tell("new"), "new: no such group");
  EXPECT_EQ(heartbeat("old"), "old: ok");
}

class ShareGroup : public ConsumerGroup {
 protected:
  ShareGroup() { beating.type = GroupType::share; }
};

TEST_F(ShareGroup, GathersItsFirstMembersAndThenWaitsForNobody) {
  EXPECT_EQ(tell("a"), "a: 1 []");
  EXPECT_EQ(tell("b"), "b: 1 []");
  pass(Group::gathering_time);
  EXPECT_EQ(tell("b"), "b: 3 [t2 t3]");
  EXPECT_EQ(tell("c"), "c: 4 [t2 t3]");
  restart();
  store();
  EXPECT_EQ(tell("a", "t0 t1 t2 t3"), "a: 5 [t0 t1]");
  EXPECT_EQ(tell("b"), "b: 5 [t1 t2]");
}

TEST_F(ShareGroup, KeepsItsNameUntilItIsDeleted) {
  EXPECT_EQ(coordinator->check_share_group(key), Code::group_id_not_found);
  std::optional<Code> created;
  coordinator->create_share_group(now, key, [&](Code code) { created = code; });
  EXPECT_FALSE(created);
  store();
  EXPECT_EQ(created, Code::none);
  tell("a");
  EXPECT_EQ(coordinator->check_share_group(key), Code::non_empty_group);
  for (int day = 0; day < 2; ++day) {
    pass(24h);
    store();
  }
  restart();
  EXPECT_EQ(coordinator->check_share_group(key), Code::none);
  EXPECT_EQ(join("classic"), "classic: no common protocol");
  EXPECT_EQ(commit("outsider", 1), "outsider: no such group");
  beating.type = GroupType::consumer;
  EXPECT_EQ(tell("b"), "b: no such group");
  erase();
  store();
  EXPECT_EQ(tell("b"), "b: 2 [t0 t1 t2 t3]");
}

TEST_F(ShareGroup, AdmitsNobodyWhileItsDeliveryStateIsBeingErased) {
  tell("a");
  EXPECT_FALSE(coordinator->hold_share_group(key));
  tell_epoch("a", leaving_epoch);
  ASSERT_TRUE(coordinator->hold_share_group(key));
  ASSERT_TRUE(coordinator->hold_share_group(key));
  coordinator->release_share_group(now, key);
  erase();
  EXPECT_EQ(store(), "admin: ok");
  EXPECT_EQ(tell("b"), "b: try again");
  coordinator->release_share_group(now, key);
  EXPECT_TRUE(coordinator->list(key.tenant).empty());
  EXPECT_EQ(tell("b"), "b: 1 []");
}

TEST_F(ShareGroup, ThatIsJoinedWhileBeingDeletedIsStoredAgain) {
  tell("a");
  tell_epoch("a", leaving_epoch);
  erase();
  beat("b");
  EXPECT_EQ(store(), "admin: ok; b: 3 []");
  restart();
  store();
  EXPECT_EQ(tell("b"), "b: 5 [t0 t1 t2 t3]");
}

}  // namespace
}  // namespace weir::groups
