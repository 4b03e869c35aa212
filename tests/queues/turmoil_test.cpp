#include <gtest/gtest.h>

#include <array>

#include "queues/scene.hpp"

namespace weir::queues {
namespace {

constexpr int32_t partition_count = 3;

/// Members come, go, stall and overlap their requests, while their queues are reset, erased and
/// trimmed under them.
class Turmoil : Scene {
 public:
  explicit Turmoil(uint64_t seed) : Scene(seed) {
    stream_ = machine.create("jobs", partition_count).value();
    configure("share.auto.offset.reset", "earliest");
    configure("share.record.lock.duration.ms", "100");
    configure("share.partition.max.record.locks", "20");
  }

  void step() {
    Member& member = machine.random.pick(members_);
    const PartitionKey partition{stream_->id, PartitionId(below(partition_count))};
    const int32_t choice = below(100);
    if (choice < 60) {
      if (member.requests_due == 0 || below(10) == 0) ask(member, true);
    } else if (choice < 85) {
      const Bytes batch = sim::batch_of(std::vector<std::string>(1 + below(6), "job"));
      ends_[partition.partition.value] =
          machine.append("jobs", partition.partition.value, batch).value();
    } else if (choice < 90) {
      member.connection.reset();
    } else {
      disturb(choice - 90, partition);
    }
    machine.runtime.run_for(std::chrono::microseconds(below(below(20) == 0 ? 200'000 : 500)));
  }

  /// Every request must be answered, and one member that accepts everything must empty the queues.
  void calm_down() {
    machine.runtime.run_for(std::chrono::seconds(1));
    for (Member& member : members_) {
      ASSERT_EQ(member.requests_due, 0);
      member.connection.reset();
    }
    ASSERT_EQ(calls_due_, 0);
    for (int round = 0; round < 10 || lag() > 0; ++round) {
      ASSERT_LT(round, 2000);
      ask(members_.front(), false);
      machine.runtime.run_for(Milliseconds(60));
      ASSERT_EQ(members_.front().requests_due, 0);
    }
    ASSERT_GT(delivered_, 0);
  }

 private:
  struct Member {
    Pin connection;
    int32_t epoch = Request::opening_epoch;
    int requests_due = 0;
    std::map<PartitionKey, std::vector<Acknowledgement>> verdicts;
  };

  int32_t below(uint64_t bound) { return static_cast<int32_t>(machine.random.below(bound)); }

  void disturb(int32_t choice, PartitionKey partition) {
    const Offset offset(below(ends_[partition.partition.value].value + 1));
    const auto count = [this](const auto&) { --calls_due_; };
    ++calls_due_;
    if (choice < 4) return queues->seek(group, {{partition, offset + -1}}, count);
    if (choice < 5) return queues->erase_streams(group, {stream_->id}, count);
    if (choice < 6) return queues->erase_group({}, group.name, count);
    machine.streams->trim({}, {stream_.get(), partition.partition}, offset, count);
  }

  void ask(Member& member, bool is_erratic) {
    if (!member.connection) member = {queues->connect(), 0, member.requests_due};
    Request request{group, std::to_string(&member - members_.data()), member.epoch++};
    if (request.epoch != Request::opening_epoch) request.acknowledgements.swap(member.verdicts);
    request.demand = {.connection = member.connection.get(),
                      .max_wait = Milliseconds(below(50)),
                      .min_bytes = below(8) == 0 ? kib : 1,
                      .max_bytes = below(4) == 0 ? 1 : mib,
                      .max_records = 1 + below(10),
                      .is_strict = below(2) == 0};
    for (int32_t index = 0; index < partition_count; ++index) {
      auto& list = is_erratic && below(4) == 0 ? request.demand->forgotten : request.demand->added;
      list.push_back({stream_->id, PartitionId(index)});
    }
    if (is_erratic && below(30) == 0) request.epoch = Request::closing_epoch;
    if (is_erratic && below(4) == 0) request.demand.reset();
    ++member.requests_due;
    queues->serve(std::move(request), [this, &member, is_erratic](const Reply& reply) {
      --member.requests_due;
      if (reply.refusal.code != Code::none) member.epoch = Request::opening_epoch;
      for (const auto& [partition, delivery] : reply.deliveries) {
        member.verdicts[partition] = judge(delivery, is_erratic);
      }
    });
  }

  std::vector<Acknowledgement> judge(const Delivery& delivery, bool is_erratic) {
    EXPECT_FALSE(delivery.failure);
    std::vector<Acknowledgement> verdicts;
    for (const auto& [offsets, count] : delivery.acquired) {
      EXPECT_LE(count, 3);
      int64_t sent = 0;
      for (const ByteView bytes : delivery.batches) {
        const record::Batch batch(bytes);
        EXPECT_TRUE(batch.checksum_holds());
        sent += std::max<int64_t>(0, std::min(batch.end_offset(), offsets.end) -
                                         std::max(batch.base_offset(), offsets.first));
      }
      EXPECT_EQ(sent, offsets.end - offsets.first);
      delivered_ += sent;
      verdicts.push_back({offsets, is_erratic ? static_cast<Verdict>(below(5)) : Verdict::accept});
    }
    return verdicts;
  }

  streams::StreamHandle stream_;
  std::array<Offset, partition_count> ends_;
  std::array<Member, 5> members_;
  int calls_due_ = 0;
  int64_t delivered_ = 0;
};

TEST(QueueTurmoil, EveryRequestIsAnsweredAndNoQueueIsLeftStuck) {
  for (uint64_t seed = 1; seed <= 60; ++seed) {
    Turmoil turmoil(seed);
    for (int step = 0; step < 400; ++step) turmoil.step();
    turmoil.calm_down();
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir::queues
