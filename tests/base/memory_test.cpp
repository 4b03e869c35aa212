#include "base/memory.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace weir {
namespace {

TEST(MemoryBudget, GrantsWaitersInOrderAsMemoryIsFreed) {
  MemoryBudget budget(100);
  std::optional<Reservation> held = budget.try_reserve(90);
  EXPECT_FALSE(budget.try_reserve(11));

  std::vector<Reservation> granted;
  for (const size_t bytes : {25, 5}) {
    budget.reserve(bytes,
                   [&](Reservation reservation) { granted.push_back(std::move(reservation)); });
  }
  EXPECT_TRUE(granted.empty());
  held->shrink_to(75);
  ASSERT_EQ(granted.size(), 1);
  EXPECT_EQ(granted[0].bytes(), 25);
  held.reset();
  EXPECT_EQ(granted.size(), 2);
  EXPECT_EQ(budget.used_bytes(), 30);
}

TEST(MemoryBudget, AnOverdraftHoldsOthersBack) {
  MemoryBudget budget(100);
  {
    const Reservation overdraft = budget.overdraw(150);
    EXPECT_FALSE(budget.try_reserve(1));
  }
  EXPECT_TRUE(budget.try_reserve(100));
}

}  // namespace
}  // namespace weir
