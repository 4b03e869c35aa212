#include "shard/extent_map.hpp"

#include <gtest/gtest.h>

#include <random>

namespace weir::shard {
namespace {

Extent batch_at(int64_t offset) {
  return {.offsets = {Offset(offset), Offset(offset + 1)},
          .timestamps = {Timestamp(offset), Timestamp(offset)},
          .bytes = 100};
}

/// Adds a batch as a shard does, and returns the number of pages that it caused.
size_t add(ExtentMap& map, const Extent& batch) {
  map.add(batch);
  size_t pages = 0;
  for (; !map.due_page().empty(); ++pages) map.fold({}, encode_extents(map.due_page()));
  return pages;
}

TEST(ExtentMap, HoldsLittleHoweverLongTheHistory) {
  ExtentMap map;
  for (int64_t offset = 0; offset < 100'000; ++offset) {
    const size_t foretold = map.pages_due_after_add();
    ASSERT_EQ(add(map, batch_at(offset)), foretold);
    ASSERT_LE(map.resident().size(), 4 * ExtentMap::page_extents);
    if (offset == 50'000) map.trim(Offset(40'000));
  }
  EXPECT_EQ(map.resident().front().offsets.first, Offset(39'936));
  EXPECT_EQ(map.resident().back().offsets.end, Offset(100'000));
}

TEST(ExtentMap, FindsAnAbortFromTheOffsetsThatItCovers) {
  ExtentMap map;
  for (int64_t offset = 0; offset < 5'000; ++offset) {
    Extent batch = batch_at(offset);
    if (offset == 3'000) batch.aborted_from = Offset(10);
    add(map, batch);
  }
  const auto markers_for = [&](int64_t first, int64_t end) {
    return map.select({.selection = {{Offset(first)}}, .aborted_below = Offset(end)}, 0);
  };
  ASSERT_EQ(markers_for(5, 11).size(), 1);
  EXPECT_EQ(markers_for(5, 11).front().offsets.first, Offset(2'048));
  EXPECT_TRUE(markers_for(5, 10).empty());
  EXPECT_TRUE(markers_for(3'072, 4'000).empty());
}

TEST(Extent, AnyValuesSurviveEncodingWithinTheStatedSize) {
  std::mt19937_64 random(1);
  const auto any = [&] { return random() % 2 ? random() : random() >> (random() % 64); };
  const auto any32 = [&] { return static_cast<uint32_t>(any()); };
  std::vector<Extent> extents(2'000);
  for (Extent& extent : extents) {
    extent = {{Offset(any()), Offset(any())},
              {Timestamp(any()), Timestamp(any())},
              LogicalTime(any()),
              LogicalTime(any()),
              Timestamp(any()),
              Offset(any()),
              any(),
              {{ShardId(any32()), any32()}, any32(), any32()},
              any32(),
              static_cast<uint8_t>(any())};
    ASSERT_LE(encode_extents({&extent, 1}).size(), max_encoded_extent_bytes);
  }
  const Bytes encoded = encode_extents(extents);
  EXPECT_TRUE(decode_extents(encoded) == extents);
  EXPECT_FALSE(decode_extents(ByteView(encoded).substr(0, encoded.size() - 1)));
}

}  // namespace
}  // namespace weir::shard
