#include <algorithm>
#include <random>
#include <ranges>

#include "groups/scene.hpp"

namespace weir::groups {
namespace {

using namespace std::chrono_literals;

/// Consumers that come, go, die and dawdle, over a network that loses replies and a server that
/// crashes and fails writes. What counts is what each consumer believes that it may read.
class Convergence : public Scene, public testing::WithParamInterface<unsigned> {
 protected:
  struct Consumer {
    std::vector<std::string> names;
    Generation epoch;
    Partitions reading;
    /// It was told to give these up and has not yet.
    Partitions lingering;
    bool is_waiting = false;
    bool missed_reply = true;
  };

  void send(const std::string& id, bool loses_reply) {
    Consumer& consumer = consumers.at(id);
    if (std::exchange(consumer.is_waiting, true)) return;
    Beat request{.sender = {{id}, consumer.epoch}, .owned = consumer.reading};
    if (consumer.missed_reply) {
      request.rebalance_timeout_ms = 86'400'000;
      request.names = consumer.names;
      request.assignor = GetParam() % 2 == 0 ? "uniform" : "range";
    }
    coordinator->beat(now, key, std::move(request),
                      [this, id, loses_reply](const BeatReply& reply) {
                        if (consumers.contains(id)) receive(consumers.at(id), reply, loses_reply);
                      });
  }

  void receive(Consumer& consumer, const BeatReply& reply, bool is_lost) {
    consumer.is_waiting = false;
    consumer.missed_reply = is_lost || reply.refusal.code != Code::none;
    if (is_lost || reply.refusal.code == Code::coordinator_not_available) return;
    if (reply.refusal.code != Code::none) {
      ASSERT_EQ(reply.refusal.code, Code::fenced_member_epoch);
      consumer = {consumer.names};
      return;
    }
    consumer.epoch = reply.epoch;
    if (!reply.assignment) return;
    consumer.lingering.clear();
    std::ranges::set_difference(consumer.reading, *reply.assignment,
                                std::back_inserter(consumer.lingering));
    consumer.reading.clear();
    std::ranges::merge(*reply.assignment, consumer.lingering, std::back_inserter(consumer.reading));
  }

  static void let_go(Consumer& consumer) {
    if (consumer.is_waiting) return;
    std::erase_if(consumer.reading, [&](StreamPartition partition) {
      return std::ranges::contains(consumer.lingering, partition);
    });
  }

  std::vector<std::string> random_names() {
    std::vector<std::string> names{"a", "b", "c"};
    std::erase_if(names, [&](const std::string&) { return random() % 4 == 0; });
    return names;
  }

  void act_as_consumer(const std::string& id) {
    Consumer& consumer = consumers.at(id);
    const auto action = random() % 40;
    if (action == 0 && !consumer.is_waiting) {
      coordinator->beat(now, key, {.sender = {{id}, leaving_epoch}}, [](const BeatReply&) {});
      consumers.erase(id);
    } else if (action == 1) {
      consumers.erase(id);
    } else if (action == 2 && !consumer.is_waiting) {
      consumer.names = random_names();
      consumer.missed_reply = true;
    } else if (action < 15) {
      let_go(consumer);
    } else {
      send(id, action < 18);
    }
  }

  void act(int step) {
    const auto action = random() % 100;
    const std::string name(1, static_cast<char>('a' + random() % 3));
    const StreamHandle stream = directory.find(key.tenant, name);
    if (action < 4 || consumers.empty()) {
      consumers[std::to_string(step)] = {random_names()};
    } else if (action < 6) {
      directory.set(name, (stream ? stream->partition_count() : 3) + 1);
    } else if (action == 6 && step % 3 == 0) {
      directory.drop(name);
    } else if (action == 7) {
      restart();
      for (Consumer& consumer : consumers | std::views::values)
        consumer.missed_reply |= std::exchange(consumer.is_waiting, false);
    } else if (action < 10) {
      store(fail(ErrorCode::disk_full, "full"));
    } else if (action < 35) {
      store();
    } else {
      act_as_consumer(
          std::next(consumers.begin(), static_cast<int>(random() % consumers.size()))->first);
    }
  }

  /// Fails if two consumers read one partition.
  [[nodiscard]] std::set<StreamPartition> being_read() const {
    std::set<StreamPartition> read;
    for (const Consumer& consumer : consumers | std::views::values) {
      for (const StreamPartition partition : consumer.reading)
        EXPECT_TRUE(read.insert(partition).second);
    }
    return read;
  }

  void calm_round() {
    for (auto& [id, consumer] : consumers) {
      let_go(consumer);
      send(id, false);
      store();
      store();
      std::ignore = being_read();
    }
  }

  std::mt19937 random{GetParam()};
  std::map<std::string, Consumer> consumers;
};

TEST_P(Convergence, NoPartitionHasTwoReadersAndInTheEndEachHasOne) {
  for (int step = 0; step < 1500 && !HasFailure(); ++step) {
    act(step);
    std::ignore = being_read();
  }
  consumers["last"] = {random_names()};
  calm_round();
  // The dead expire in the second round, and then a few rounds bring everyone to their targets.
  for (const auto time : {30s, 30s, 1s, 1s, 1s, 1s}) {
    pass(time);
    calm_round();
  }
  std::set<StreamPartition> subscribed;
  for (const Consumer& consumer : consumers | std::views::values) {
    for (const std::string& name : consumer.names) {
      const StreamHandle stream = directory.find(key.tenant, name);
      for (int32_t index = 0; stream && index < stream->partition_count(); ++index)
        subscribed.emplace(stream->id, PartitionId(index));
    }
  }
  EXPECT_TRUE(being_read() == subscribed);
  const auto group = coordinator->describe(key, GroupType::consumer).value();
  EXPECT_EQ(group.phase, Phase::stable);
  EXPECT_EQ(group.members.size(), consumers.size());
}

INSTANTIATE_TEST_SUITE_P(Seeds, Convergence, testing::Range(0U, 40U));

}  // namespace
}  // namespace weir::groups
