#include <gmock/gmock.h>

#include <set>

#include "queues/scene.hpp"

namespace weir::queues {
namespace {

constexpr int64_t record_count = 60;

/// A member that accepts, releases and rejects at random, on a machine that keeps losing power.
class Outage : Scene {
 public:
  explicit Outage(uint64_t seed) : Scene(seed) {}

  void prepare() {
    partition_ = {machine.create("jobs").value()->id, PartitionId(0)};
    // The group starts at the end, and that place must outlast every outage too.
    ASSERT_THAT(serve({}).deliveries, testing::IsEmpty());
    for (int64_t first = 0; first < record_count; first += 2) {
      const Bytes batch = sim::batch_of({std::to_string(first), std::to_string(first + 1)});
      ASSERT_TRUE(machine.append("jobs", 0, batch));
    }
  }

  void work_until_the_power_fails() {
    machine.disk.halt_after(machine.random.between(1, 12));
    work();
    crash();
    machine.disk.resume();
    machine.disk.lose_power();
    start();
    epoch_ = Request::opening_epoch;
  }

  void drain_and_check() {
    work();
    std::set<std::string> dead;
    for (const sim::Event& event : machine.read("dead", 0).value_or(std::vector<sim::Event>())) {
      dead.insert(event.value);
    }
    for (int64_t offset = 0; offset < record_count; ++offset) {
      const bool is_dead = dead.contains(std::to_string(offset));
      EXPECT_TRUE(is_dead || perhaps_accepted_.contains(offset)) << offset << " is lost";
      if (settled_.contains(offset)) {
        EXPECT_EQ(is_dead, settled_[offset] == Verdict::reject) << offset;
      }
    }
  }

 private:
  Reply serve(const std::vector<Acknowledgement>& verdicts) {
    Request request{group, "member", epoch_++};
    if (!verdicts.empty()) request.acknowledgements[partition_] = verdicts;
    request.demand = {.max_wait = Milliseconds(10),
                      .max_bytes = mib,
                      .max_records = static_cast<int32_t>(machine.random.between(1, 5)),
                      .added = {partition_}};
    return machine.runtime.await<Reply>(
        [&](auto done) { queues->serve(std::move(request), std::move(done)); });
  }

  void work() {
    std::vector<Acknowledgement> verdicts;
    for (int round = 0; !machine.disk.is_halted() && lag() != 0; ++round) {
      ASSERT_LT(round, 1000);
      Reply reply = serve(verdicts);
      ASSERT_EQ(reply.acknowledged[partition_].code, Code::none);
      for (const auto& [offsets, verdict] : std::exchange(verdicts, {})) {
        if (verdict == Verdict::accept) perhaps_accepted_.insert(offsets.first.value);
        if (reply.stored && verdict != Verdict::release) settled_[offsets.first.value] = verdict;
      }
      for (const auto& [offsets, count] : reply.deliveries[partition_].acquired) {
        for (Offset offset = offsets.first; offset < offsets.end; offset = offset + 1) {
          ASSERT_FALSE(settled_.contains(offset.value)) << offset.value << " came again";
          const auto verdict = static_cast<Verdict>(machine.random.between(1, 3));
          verdicts.push_back({{offset, offset + 1}, verdict});
        }
      }
    }
  }

  PartitionKey partition_;
  int32_t epoch_ = Request::opening_epoch;
  /// The accepts and rejects that were answered.
  std::map<int64_t, Verdict> settled_;
  std::set<int64_t> perhaps_accepted_;
};

TEST(QueuePowerLoss, NoAcknowledgementIsForgottenAndNoRecordIsLost) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    Outage outage(seed);
    outage.prepare();
    for (int life = 0; life < 8; ++life) outage.work_until_the_power_fails();
    outage.drain_and_check();
    ASSERT_FALSE(HasFailure()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace weir::queues
