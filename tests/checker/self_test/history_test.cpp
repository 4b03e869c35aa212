#include "checker/history.hpp"

#include <gtest/gtest.h>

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

TEST(Checker, RefusesAHistoryThatProvesNothing) {
  EXPECT_EQ(kinds_in("write a s/0 k acknowledged 0"), Kinds{"unchecked"});
  EXPECT_THROW(kinds_in("write a s/0 k acknowledged"), std::invalid_argument);
}

}  // namespace
}  // namespace weir::checker
