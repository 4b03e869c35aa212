#include "tier2/directory_store.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "sim/machine.hpp"
#include "tier2/probe.hpp"

namespace weir::tier2 {
namespace {

using testing::ElementsAre;

TEST(DirectoryStore, OfTwoConditionalPutsOneWinsAndMayRepeatItself) {
  sim::Machine machine;
  DirectoryStore one(machine.disk, "/store");
  DirectoryStore other(machine.disk, "/store");
  const Result<std::string> tag = one.put_if("folder/name", "one", std::nullopt);
  ASSERT_TRUE(tag);
  EXPECT_EQ(other.put_if("folder/name", "other", std::nullopt).error().code,
            ErrorCode::concurrent_change);
  EXPECT_EQ(one.put_if("folder/name", "one", std::nullopt), *tag);
  EXPECT_TRUE(other.put_if("folder/name", "other", other.get_tagged("folder/name")->tag));
  EXPECT_EQ(one.put_if("folder/name", "late", *tag).error().code, ErrorCode::concurrent_change);
  EXPECT_EQ(one.put_if("folder/missing", "late", *tag).error().code, ErrorCode::concurrent_change);
  EXPECT_EQ(one.get("folder/name"), "other");
  EXPECT_TRUE(probe(one, 1));
  EXPECT_THAT(*one.list("manifests"), testing::IsEmpty());
}

TEST(DirectoryStore, ADraftIsNoObjectAndIsSweptAway) {
  sim::Machine machine;
  DirectoryStore store(machine.disk, "/store");
  ASSERT_TRUE(store.put("lake/deeper/second", "22"));
  ASSERT_TRUE(store.put("lake/first", "1"));
  ASSERT_TRUE(machine.disk.replace_file("/store/lake/deeper/third.draft", "333"));
  EXPECT_THAT(*store.list_sizes("lake"),
              ElementsAre(Listed{"deeper/second", 2}, Listed{"first", 1}));
  ASSERT_TRUE(store.sweep("lake"));
  EXPECT_THAT(machine.disk.files("/store/"),
              ElementsAre("/store/lake/deeper/second", "/store/lake/first"));
}

TEST(DirectoryStore, DescribesObjectsByAbsolutePaths) {
  EXPECT_EQ(DirectoryStore(system_disk(), "./data/tier2/").describe("lake/file"),
            std::filesystem::current_path() / "data/tier2/lake/file");
}

}  // namespace
}  // namespace weir::tier2
