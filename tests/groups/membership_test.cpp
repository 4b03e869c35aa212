#include <random>

#include "groups/scene.hpp"

namespace weir::groups {
namespace {

using namespace std::chrono_literals;
using Membership = Scene;

const Status disk_full = fail(ErrorCode::disk_full, "full");

TEST_F(Membership, ALoneConsumerIsAssignedWithinATenthOfASecondAndOneWrite) {
  joining.takes_id_first = true;
  EXPECT_EQ(join("a"), "a: take this id");
  EXPECT_EQ(join("a"), "");
  EXPECT_EQ(pass(100ms), "a: range 1 leads a");
  EXPECT_EQ(sync("a"), "");
  EXPECT_EQ(store(), "a: for a");
  EXPECT_EQ(heartbeat("a"), "a: ok");
}

TEST_F(Membership, ConsumersThatStartTogetherShareTheFirstGeneration) {
  EXPECT_EQ(join("a"), "");
  EXPECT_EQ(pass(80ms), "");
  EXPECT_EQ(join("b"), "");
  EXPECT_EQ(pass(80ms), "");
  EXPECT_EQ(pass(20ms), "a: range 1 leads a b; b: range 1");
  EXPECT_EQ(sync("b"), "");
  EXPECT_EQ(sync("a"), "");
  EXPECT_EQ(store(), "a: for a; b: for b");
}

TEST_F(Membership, ANewcomerWaitsUntilTheOthersHaveRejoined) {
  form({"b", "c"});
  EXPECT_EQ(join("a"), "");
  EXPECT_EQ(heartbeat("b"), "b: rejoin");
  EXPECT_EQ(join("b"), "");
  EXPECT_EQ(join("c"), "a: range 2; b: range 2 leads a b c; c: range 2");
}

TEST_F(Membership, LeavingStartsARebalanceAndTheLastToLeaveEmptiesTheGroup) {
  form({"a", "b"});
  EXPECT_EQ(leave("a"), "a: ok");
  EXPECT_EQ(heartbeat("a"), "a: unknown member");
  EXPECT_EQ(join("b"), "b: range 2 leads b");
  EXPECT_EQ(leave("b"), "");
  EXPECT_EQ(store(), "b: ok");
  restart();
  EXPECT_EQ(coordinator->describe(key)->phase, Phase::empty);
  pass(Coordinator::unused_group_lifetime);
  store();
  EXPECT_FALSE(coordinator->describe(key));
  EXPECT_EQ(memory.used_bytes(), 0);
}

TEST_F(Membership, ASilentMemberExpiresAndAWaitingOneDoesNot) {
  form({"a", "b"});
  EXPECT_EQ(join("a"), "");
  EXPECT_EQ(pass(9s), "");
  EXPECT_EQ(pass(1s), "a: range 2 leads a");
  EXPECT_EQ(heartbeat("b"), "b: unknown member");
}

TEST_F(Membership, AMemberThatHeartbeatsButNeverRejoinsIsDroppedAtTheRebalanceTimeout) {
  form({"a", "b"});
  join("a");
  for (int beat = 0; beat < 5; ++beat) {
    EXPECT_EQ(pass(5s), "");
    EXPECT_EQ(heartbeat("b"), "b: rejoin");
  }
  EXPECT_EQ(pass(5s), "a: range 2 leads a");
}

TEST_F(Membership, ALeaderThatNeverAssignsIsReplaced) {
  join("a");
  join("b");
  pass(100ms);
  sync("b");
  for (int beat = 0; beat < 5; ++beat) {
    EXPECT_EQ(pass(5s), "");
    EXPECT_EQ(heartbeat("a"), "a: ok");
  }
  EXPECT_EQ(pass(5s), "b: rejoin");
  EXPECT_EQ(join("b"), "b: range 2 leads b");
}

TEST_F(Membership, AFollowerThatRepeatsItsJoinCausesNoRebalanceUnlessItsSubscriptionChanged) {
  form({"a", "b"});
  EXPECT_EQ(join("b"), "b: range 1");
  EXPECT_EQ(sync("b"), "b: for b");
  joining.profile.protocols = {{"range", subscription('u')}};
  EXPECT_EQ(join("b"), "");
  EXPECT_EQ(heartbeat("a"), "a: rejoin");
}

TEST_F(Membership, TheProtocolIsTheFavouriteOfThoseThatAllSupport) {
  joining.profile.protocols = {{"range"}, {"sticky"}};
  join("a");
  joining.profile.protocols = {{"other"}, {"sticky"}, {"range"}};
  join("b");
  join("c");
  joining.profile.protocols = {{"other"}};
  EXPECT_EQ(join("d"), "d: no common protocol");
  EXPECT_EQ(pass(100ms), "a: sticky 1 leads a b c; b: sticky 1; c: sticky 1");
}

TEST_F(Membership, AnAssignmentThatCannotBeStoredIsNotHandedOut) {
  join("a");
  pass(100ms);
  sync("a");
  EXPECT_EQ(store(disk_full), "a: unavailable");
  EXPECT_EQ(join("a"), "a: range 2 leads a");
}

TEST_F(Membership, TheWriteOfAnOldGenerationDoesNotSettleANewOne) {
  join("a");
  pass(100ms);
  sync("a");
  ASSERT_EQ(coordinator->take_writes().size(), 1);
  EXPECT_EQ(join("b"), "a: rejoin");
  join("a");
  sync("a");
  coordinator->written(now, {});
  EXPECT_EQ(sync("b"), "");
  EXPECT_EQ(store(), "a: for a; b: for b");
}

TEST_F(Membership, MembersCarryOnAfterARestartAndThoseThatAreGoneExpire) {
  form({"a", "b"});
  restart();
  EXPECT_EQ(pass(9s), "");
  EXPECT_EQ(heartbeat("a"), "a: ok");
  EXPECT_EQ(sync("a"), "a: for a");
  EXPECT_EQ(pass(1s), "");
  EXPECT_EQ(heartbeat("a"), "a: rejoin");
  EXPECT_EQ(join("a"), "a: range 2 leads a");
}

TEST_F(Membership, AStaticMemberTakesItsPlaceBackWithoutARebalanceAndFencesItsOldSelf) {
  joining.can_skip_assignment = true;
  clients["a"].member.instance = clients["a2"].member.instance = "one";
  form({"a", "b"});
  EXPECT_EQ(join("a2"), "");
  EXPECT_EQ(store(), "a2: range 1 keeps a2 b");
  restart();
  EXPECT_EQ(sync("a2"), "a2: for a");
  EXPECT_EQ(heartbeat("b"), "b: ok");
  EXPECT_EQ(heartbeat("a"), "a: fenced");
  EXPECT_EQ(commit("a", 1), "a: fenced");
}

TEST_F(Membership, AStaticMemberThatReturnsWithOtherTopicsStartsARebalance) {
  clients["b"].member.instance = clients["b2"].member.instance = "one";
  form({"a", "b"});
  joining.profile.protocols = {{"range", subscription('u')}};
  EXPECT_EQ(join("b2"), "");
  EXPECT_EQ(heartbeat("a"), "a: rejoin");
}

TEST_F(Membership, JoinsBeyondTheLimitsAreRefusedAndLeaveNothingBehind) {
  joining.profile.session_timeout_ms = 10;
  EXPECT_EQ(join("a"), "a: bad time-out");
  joining.profile.session_timeout_ms = 10'000;
  joining.profile.protocols = {{"range", Bytes(Group::max_bytes, 'x')}};
  EXPECT_EQ(join("a"), "a: group full");
  EXPECT_EQ(memory.used_bytes(), 0);
  joining.profile.protocols = {{"range"}};
  const Reservation all = memory.overdraw(memory.capacity_bytes());
  EXPECT_EQ(join("a"), "a: group full");
}

TEST_F(Membership, AnyHistoryEndsInAnEmptyGroupOnceEveryoneFallsSilent) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    for (int step = 0; step < 200; ++step) {
      const std::string client(1, static_cast<char>('a' + random() % 4));
      joining.takes_id_first = random() % 2 == 0;
      joining.profile.protocols = {{random() % 8 == 0 ? "sticky" : "range", subscription('t')}};
      const auto action = random() % 16;
      if (action < 5) join(client);
      if (action >= 5 && action < 9) sync(client);
      if (action == 9) clients[client] = {{.instance = client < "c" ? "shared" : ""}};
      if (action == 10) leave(client);
      if (action == 11 || action == 12) pass(Milliseconds(random() % (2 << random() % 15)));
      if (action == 13) erase();
      if (action >= 14) store(random() % 5 == 0 ? disk_full : Status());
      if (random() % 50 == 0) restart();
    }
    for (int round = 0; round < 4; ++round) {
      store();
      pass(1h);
    }
    ASSERT_FALSE(coordinator->describe(key));
    ASSERT_EQ(memory.used_bytes(), 0);
  }
}

}  // namespace
}  // namespace weir::groups
