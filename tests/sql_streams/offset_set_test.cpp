#include "sql_streams/offset_set.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace weir::sql_streams {
namespace {

TEST(OffsetSet, AgreesWithASetOfSingleOffsets) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    OffsetSet ranges;
    std::set<int64_t> model;
    for (int added = 0; added < 12; ++added) {
      const auto first = static_cast<int64_t>(random() % 60);
      const auto end = first + 1 + static_cast<int64_t>(random() % 5);
      ranges.add({Offset(first), Offset(end)});
      for (int64_t offset = first; offset < end; ++offset) model.insert(offset);
    }
    OffsetSet coarse = ranges;
    coarse.coarsen(2);
    for (int64_t offset = 0; offset < 70; ++offset) {
      int64_t missing = offset;
      while (model.contains(missing)) ++missing;
      ASSERT_EQ(ranges.next_missing(Offset(offset)), Offset(missing));
      ASSERT_EQ(ranges.overlaps({Offset(offset), Offset(offset + 2)}),
                model.contains(offset) || model.contains(offset + 1));
      ASSERT_GE(coarse.next_missing(Offset(offset)), Offset(missing));
    }
  }
}

TEST(OffsetSet, CoarsensAcrossTheNarrowestGap) {
  OffsetSet ranges;
  for (const int64_t offset : {0, 10, 12}) ranges.add({Offset(offset), Offset(offset + 1)});
  ranges.coarsen(2);
  EXPECT_EQ(ranges.next_missing(Offset(0)), Offset(1));
  EXPECT_EQ(ranges.next_missing(Offset(10)), Offset(13));
}

}  // namespace
}  // namespace weir::sql_streams
