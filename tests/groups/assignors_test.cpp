#include "groups/assignors.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <ranges>

namespace weir::groups {
namespace {

using Candidates = std::vector<Candidate>;

Sources random_sources(std::mt19937& random) {
  Sources sources(1 + random() % 6);
  for (uint64_t id = 0; Source& source : sources)
    source = {StreamId(++id), static_cast<int32_t>(1 + random() % 9)};
  return sources;
}

bool subscribes(const Candidate& candidate, StreamId stream) {
  return std::ranges::contains(*candidate.sources, stream, &Source::stream);
}

/// Fails unless each subscribed partition has exactly one owner, which subscribes to it.
std::map<StreamPartition, size_t> owners_of(const Candidates& candidates) {
  std::map<StreamPartition, size_t> owners;
  std::set<StreamPartition> subscribed;
  for (size_t index = 0; index < candidates.size(); ++index) {
    for (const StreamPartition partition : candidates[index].partitions) {
      EXPECT_TRUE(owners.emplace(partition, index).second);
      EXPECT_TRUE(subscribes(candidates[index], partition.stream));
    }
    for (const auto& [stream, count] : *candidates[index].sources) {
      for (int32_t partition = 0; partition < count; ++partition)
        subscribed.emplace(stream, PartitionId(partition));
    }
  }
  EXPECT_TRUE(std::ranges::equal(owners | std::views::keys, subscribed));
  return owners;
}

void expect_unchanged_by(Assignor assignor, const Candidates& candidates) {
  Candidates again = candidates;
  assign(assignor, again);
  EXPECT_TRUE(
      std::ranges::equal(again, candidates, {}, &Candidate::partitions, &Candidate::partitions));
}

TEST(Assignors, UniformMovesOnlyWhatANewcomerGetsOrALeaverHad) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Sources sources = random_sources(random);
    Candidates candidates{{&sources}};
    assign(Assignor::uniform, candidates);
    for (int step = 0; step < 30; ++step) {
      const bool joins = candidates.size() == 1 || random() % 5 < 3;
      if (!joins)
        candidates.erase(candidates.begin() + static_cast<int>(random() % candidates.size()));
      const Candidates before = candidates;
      if (joins) candidates.push_back({&sources});
      assign(Assignor::uniform, candidates);
      const size_t fair = owners_of(candidates).size() / candidates.size();
      for (const auto& [old, now] : std::views::zip(before, candidates)) {
        EXPECT_TRUE(joins ? std::ranges::includes(old.partitions, now.partitions)
                          : std::ranges::includes(now.partitions, old.partitions));
        EXPECT_LE(now.partitions.size() - fair, 1);
      }
      EXPECT_TRUE(!joins || candidates.back().partitions.size() == fair);
    }
  }
}

/// Members come with one of a few subscriptions, and `check` sees each assignment.
void vary_subscriptions(Assignor assignor, const std::function<void(const Candidates&)>& check) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Sources> choices(4, random_sources(random));
    for (Sources& choice : choices)
      std::erase_if(choice, [&](const Source&) { return random() % 3 == 0; });
    Candidates candidates(1 + random() % 8, {choices.data()});
    for (int step = 0; step < 12; ++step) {
      candidates[random() % candidates.size()].sources = &choices[random() % choices.size()];
      assign(assignor, candidates);
      expect_unchanged_by(assignor, candidates);
      check(candidates);
    }
  }
}

TEST(Assignors, UniformLeavesNoMoveThatWouldEvenOutUnlikeSubscribers) {
  vary_subscriptions(Assignor::uniform, [](const Candidates& candidates) {
    for (const auto& [partition, owner] : owners_of(candidates)) {
      for (const Candidate& other : candidates) {
        if (!subscribes(other, partition.stream)) continue;
        EXPECT_LE(candidates[owner].partitions.size(), other.partitions.size() + 1);
      }
    }
  });
}

TEST(Assignors, RangeEvensOutEachStreamAndKeepsLikeStreamsTogether) {
  vary_subscriptions(Assignor::range, [](const Candidates& candidates) {
    const auto owners = owners_of(candidates);
    std::map<std::pair<int32_t, std::vector<bool>>, std::set<std::vector<size_t>>> layouts;
    for (const Candidate& candidate : candidates) {
      for (const auto& [stream, count] : *candidate.sources) {
        std::vector<bool> subscribers;
        for (const Candidate& other : candidates) subscribers.push_back(subscribes(other, stream));
        std::vector<size_t> layout;
        for (PartitionId index; index.value < count; index = index + 1)
          layout.push_back(owners.at({stream, index}));
        layouts[{count, subscribers}].insert(layout);
        const auto fair = count / std::ranges::count(subscribers, true);
        const auto held =
            std::ranges::count(candidate.partitions, stream, &StreamPartition::stream);
        EXPECT_TRUE(held == fair || held == fair + 1);
      }
    }
    for (const auto& distinct : layouts | std::views::values) EXPECT_EQ(distinct.size(), 1);
  });
}

TEST(Assignors, SimpleGivesEveryPartitionAReaderAndEveryMemberSomeOfEachStream) {
  vary_subscriptions(Assignor::simple, [](const Candidates& candidates) {
    std::set<StreamPartition> read;
    for (const Candidate& candidate : candidates)
      read.insert(candidate.partitions.begin(), candidate.partitions.end());
    for (const Candidate& candidate : candidates) {
      for (const auto& [stream, count] : *candidate.sources) {
        EXPECT_TRUE(std::ranges::contains(candidate.partitions, stream, &StreamPartition::stream));
        EXPECT_EQ(std::ranges::count(read, stream, &StreamPartition::stream), count);
      }
    }
  });
}

TEST(Assignors, HandleTheLargestGroup) {
  const Sources sources{{StreamId(1), 100'000}, {StreamId(2), 100'000}};
  for (const Assignor assignor : {Assignor::uniform, Assignor::range, Assignor::simple}) {
    Candidates candidates{{&sources}};
    assign(assignor, candidates);
    candidates.resize(10'000, {&sources});
    assign(assignor, candidates);
    for (const Candidate& candidate : candidates) ASSERT_EQ(candidate.partitions.size(), 20);
  }
}

}  // namespace
}  // namespace weir::groups
