#include "checker/history.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>
#include <sstream>

namespace weir::checker {
namespace {

using Kinds = std::set<std::string>;

const std::string writes = R"(
  write a s/0 k acknowledged 0
  write b s/0 k refused
  write c s/0 k unknown
  write d s/0 k acknowledged 1
  complete all
)";
const std::string both = "read all s/0 0 a\n read all s/0 1 d\n";

Kinds kinds_in(const std::string& text) {
  std::istringstream stream(text);
  Kinds kinds;
  for (const std::string& violation : History::parse(stream).violations()) {
    kinds.insert(violation.substr(0, violation.find(':')));
  }
  return kinds;
}

TEST(Checker, AcceptsAnUnknownWriteWhetherStoredOrNot) {
  EXPECT_EQ(kinds_in(writes + both), Kinds{});
  EXPECT_EQ(kinds_in(writes + both + "read all s/0 2 c"), Kinds{});
}

TEST(Checker, FindsAPlantedLostWrite) {
  EXPECT_EQ(kinds_in(writes + "read all s/0 0 a"), Kinds{"lost"});
  EXPECT_EQ(kinds_in(writes + "read all s/0 1 d"), Kinds{"lost"});
  EXPECT_EQ(kinds_in(writes), Kinds{"lost"});
  EXPECT_EQ(kinds_in(writes + "deleted s/0"), Kinds{});
}

TEST(Checker, FindsAPlantedDuplicate) {
  EXPECT_EQ(kinds_in(writes + both + "read all s/0 2 d"), Kinds{"doubled"});
}

TEST(Checker, FindsARecordThatOneReaderSawAndAnotherDidNot) {
  EXPECT_EQ(kinds_in(writes + both + "read sql s/0 2 c"), Kinds{"lost"});
}

TEST(Checker, FindsRecordsThatShouldNotBeThere) {
  EXPECT_EQ(kinds_in(writes + both + "read all s/0 2 b"), Kinds{"refused"});
  EXPECT_EQ(kinds_in(writes + both + "read all s/0 2 z"), Kinds{"phantom"});
  EXPECT_EQ(kinds_in(writes + both + "read all s/1 0 c"), Kinds{"misplaced"});
}

TEST(Checker, FindsAnOffsetThatChangedItsRecord) {
  EXPECT_EQ(kinds_in(writes + both + "read early s/0 1 c"), Kinds{"changed"});
}

TEST(Checker, FindsDisorderAndGaps) {
  EXPECT_EQ(kinds_in(writes + both + "read all s/0 3 c"), Kinds{"gap"});
  EXPECT_EQ(kinds_in("write a s/0 k acknowledged 1\n write b s/0 k acknowledged 0\n"
                     "read all s/0 0 b\n read all s/0 1 a\n complete all"),
            Kinds{"reordered"});
}

/// Two writers' transactions interleave, and markers take the offsets that are missing.
const std::string transactions = R"(
  write a s/0 one acknowledged 0
  write x s/0 two acknowledged 1
  write b s/1 one acknowledged 0
  write c s/0 one acknowledged 4
  write d s/1 one acknowledged 2
  write e s/0 two acknowledged 5
  transaction committed a b
  transaction aborted x
  transaction unknown c d
  transaction committed e
  complete all
)";

std::string saw(const std::string& reader, const std::string& ids) {
  const std::map<char, std::string> places{{'a', "s/0 0"}, {'x', "s/0 1"}, {'b', "s/1 0"},
                                           {'c', "s/0 4"}, {'d', "s/1 2"}, {'e', "s/0 5"}};
  std::string lines;
  for (const char id : ids) lines += "read " + reader + " " + places.at(id) + " " + id + "\n";
  return lines;
}

TEST(Checker, AcceptsAnUnknownTransactionWholeOrAbsent) {
  EXPECT_EQ(kinds_in(transactions + saw("all", "abe")), Kinds{});
  EXPECT_EQ(kinds_in(transactions + saw("all", "abcde")), Kinds{});
}

TEST(Checker, FindsAPlantedAbortedRecord) {
  EXPECT_EQ(kinds_in(transactions + saw("all", "axbe")), Kinds{"aborted"});
  EXPECT_EQ(kinds_in(transactions + saw("all", "abe") + saw("early", "ax")), Kinds{"aborted"});
}

TEST(Checker, FindsAPlantedHalfOfATransaction) {
  EXPECT_EQ(kinds_in(transactions + saw("all", "ae")), Kinds{"lost"});
  EXPECT_EQ(kinds_in(transactions + saw("all", "abce")), Kinds{"lost"});
  EXPECT_EQ(kinds_in(transactions + saw("all", "abde")), Kinds{"gap"});
}

TEST(Checker, FindsAConsumerThatSkippedACommittedRecord) {
  const std::string whole = transactions + saw("all", "abcde");
  EXPECT_EQ(kinds_in(whole + saw("follower", "ac")), Kinds{});
  EXPECT_EQ(kinds_in(whole + saw("follower", "ae")), Kinds{"gap"});
  EXPECT_EQ(kinds_in(whole + saw("follower", "ca")), Kinds{"gap"});
}

TEST(Checker, FindsASnapshotThatSplitsATransaction) {
  const std::string whole = transactions + saw("all", "abcde") + "snapshot sql\n";
  EXPECT_EQ(kinds_in(whole + saw("sql", "abe")), Kinds{});
  EXPECT_EQ(kinds_in(whole + saw("sql", "abc")), Kinds{"torn"});
}

TEST(Checker, RefusesAHistoryThatProvesNothing) {
  EXPECT_EQ(kinds_in("write a s/0 k acknowledged 0"), Kinds{"unchecked"});
  EXPECT_THROW(kinds_in("write a s/0 k acknowledged"), std::invalid_argument);
  EXPECT_THROW(kinds_in("transaction committed a"), std::invalid_argument);
  EXPECT_THROW(kinds_in("transaction done"), std::invalid_argument);
}

}  // namespace
}  // namespace weir::checker
