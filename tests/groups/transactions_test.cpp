#include <random>

#include "groups/scene.hpp"

namespace weir::groups {
namespace {

using TransactionalOffsets = Scene;

TEST_F(TransactionalOffsets, CountOnlyOnceTheirTransactionHasCommitted) {
  commit("a", 1);
  store();
  EXPECT_EQ(commit_in_transaction("a", 7, 2), "");
  EXPECT_EQ(store(), "a: ok");
  EXPECT_EQ(fetch("reader"), "reader: unstable");
  EXPECT_EQ(fetch("reader", false), "reader: 1");
  EXPECT_EQ(end_transaction(7, true), "");
  EXPECT_EQ(fetch("reader"), "");
  EXPECT_EQ(store(), "end: ok; reader: 2");
  commit_in_transaction("a", 7, 3);
  end_transaction(7, false);
  store();
  EXPECT_EQ(fetch("reader"), "reader: 2");
}

TEST_F(TransactionalOffsets, StayOpenThroughARestartAndAFailedEnd) {
  commit_in_transaction("a", 7, 2);
  store();
  end_transaction(7, true);
  EXPECT_EQ(store(fail(ErrorCode::disk_full, "full")), "end: unavailable");
  restart();
  const auto open = coordinator->open_transactions();
  ASSERT_EQ(open.size(), 1);
  EXPECT_EQ(std::tuple(open[0].group, open[0].producer, open[0].epoch),
            std::tuple(key, ProducerId(7), ProducerEpoch(3)));
  EXPECT_EQ(fetch("reader"), "reader: unstable");
  end_transaction(7, true);
  store();
  EXPECT_EQ(end_transaction(7, true), "end: ok");
  EXPECT_TRUE(coordinator->open_transactions().empty());
  EXPECT_EQ(offsets(), "1:2");
}

TEST_F(TransactionalOffsets, DoNotReplaceALaterCommitEvenOfTheOldValue) {
  commit("a", 1);
  commit_in_transaction("a", 7, 2);
  store();
  commit("a", 1);
  end_transaction(7, true);
  store();
  EXPECT_EQ(offsets(), "1:1");
}

TEST_F(TransactionalOffsets, AreCheckedAgainstTheMemberIfTheProducerNamesOne) {
  form({"a"});
  clients["old"] = clients["a"];
  join("a");
  EXPECT_EQ(commit_in_transaction("old", 7, 1), "old: old generation");
  clients["stranger"] = {{"nobody"}, clients["a"].generation};
  EXPECT_EQ(commit_in_transaction("stranger", 7, 1), "stranger: unknown member");
  commit_in_transaction("a", 7, 1);
  commit_in_transaction("anonymous", 8, 1);
  EXPECT_EQ(store(), "a: ok; anonymous: ok");
}

TEST_F(TransactionalOffsets, GoWithTheirGroup) {
  commit_in_transaction("a", 7, 2);
  erase();
  end_transaction(7, true);
  store();
  restart();
  EXPECT_TRUE(coordinator->list(key.tenant).empty());
}

TEST_F(TransactionalOffsets, LeaveTheLastSentOfThoseThatCommitted) {
  std::mt19937 random(1);
  // Offsets rise with each one sent, so the right one is the greatest that has committed.
  int64_t expected = 0;
  std::map<int64_t, int64_t> open;
  commit("a", 0);
  for (int64_t offset = 1; offset < 3000; ++offset) {
    const auto producer = static_cast<int64_t>(random() % 3);
    const auto action = random() % 8;
    if (action == 0) {
      commit("a", expected = offset);
    } else if (action <= 2) {
      commit_in_transaction("a", producer, open[producer] = offset);
    } else if (action <= 4) {
      end_transaction(producer, action == 3);
      if (action == 3) expected = std::max(expected, open[producer]);
      open.erase(producer);
    } else {
      store();
      if (action == 5) {
        // A rewrite of the log, which may have been cut short by a crash.
        const Coordinator::Write snapshot = coordinator->snapshot();
        disk = snapshot;
        disk.insert(disk.end(), snapshot.begin(), snapshot.begin() + offset % std::ssize(snapshot));
      }
      if (action <= 6) restart();
      ASSERT_EQ(offsets(), fmt::format("1:{}", expected));
      ASSERT_EQ(coordinator->open_transactions().size(), open.size());
    }
  }
}

}  // namespace
}  // namespace weir::groups
