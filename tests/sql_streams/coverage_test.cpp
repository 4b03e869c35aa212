#include "sql_streams/coverage.hpp"

#include <gtest/gtest.h>

#include <random>

namespace weir::sql_streams {
namespace {

constexpr StreamId stream(7);
constexpr PartitionId partition(1);

/// A partition at one moment.
struct Moment {
  /// For each offset, the first offset of its transaction, or its own.
  std::vector<int64_t> owners;
  std::set<int64_t> open;

  [[nodiscard]] shard::Cut cut() const {
    std::vector<shard::OpenTransaction> undecided{{.key = {stream, PartitionId(0)}}};
    for (const int64_t first : open) {
      undecided.push_back({.key = {stream, partition}, .first_offset = Offset(first)});
    }
    return {.undecided = std::make_shared<decltype(undecided)>(undecided)};
  }
  [[nodiscard]] bool shows(int64_t offset) const { return !open.contains(owners[offset]); }

  void step(std::mt19937& random) {
    const int64_t offset = std::ssize(owners);
    const auto choice = random() % 4;
    if (choice == 0) open.insert(offset);
    if (choice < 2 || open.empty()) return owners.push_back(offset);
    const int64_t chosen = *std::next(open.begin(), static_cast<int64_t>(random() % open.size()));
    owners.push_back(chosen);
    if (choice == 3) open.erase(chosen);
  }
};

TEST(Coverage, NeverHidesARecordThatWasNotReadWhateverTheOrderOfCuts) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    Coverage coverage(stream);
    std::vector<Moment> history(1);
    std::set<int64_t> inferred;
    for (int step = 0; step < 40; ++step) {
      history.push_back(history.back());
      history.back().step(random);
      const Moment& moment = history[history.size() - 1 - random() % std::min(step + 1, 4)];
      const int64_t end = std::ssize(moment.owners);
      const int64_t missing = coverage.next_missing(partition, Offset(0), moment.cut()).value;
      for (int64_t offset = 0; offset < std::min(missing, end); ++offset) {
        ASSERT_TRUE(!moment.shows(offset) || inferred.contains(offset));
      }
      // Threads finish their runs in any order.
      const int64_t first = missing + static_cast<int64_t>(random() % 3 == 0);
      if (first >= end) continue;
      for (int64_t offset = first; offset < end; ++offset) {
        if (moment.shows(offset)) inferred.insert(offset);
      }
      coverage.add(partition, {Offset(first), Offset(end)}, moment.cut());
    }
  }
}

TEST(Coverage, ReadsAroundAnOpenTransactionOnlyOnceMore) {
  Coverage coverage(stream);
  const shard::Cut during = Moment{.open = {3}}.cut();
  const shard::Cut after = Moment{}.cut();
  coverage.add(partition, {Offset(0), Offset(10)}, during);
  EXPECT_EQ(coverage.next_missing(partition, Offset(0), during), Offset(10));
  EXPECT_EQ(coverage.next_missing(partition, Offset(0), after), Offset(3));
  coverage.add(partition, {Offset(3), Offset(11)}, after);
  EXPECT_EQ(coverage.next_missing(partition, Offset(0), after), Offset(11));
}

}  // namespace
}  // namespace weir::sql_streams
