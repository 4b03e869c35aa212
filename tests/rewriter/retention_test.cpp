#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

class RetentionTest : public testing::Test {
 protected:
  void start(streams::Settings settings) {
    ASSERT_OK(machine.start());
    stream = machine.create("s", 2, std::move(settings)).value()->id;
  }

  /// Each batch is 1,070 bytes, with a timestamp in 1970.
  void write(int count, int32_t partition = 0) {
    for (int index = 0; index < count; ++index)
      ASSERT_OK(machine.append("s", partition, batch_of({std::string(1000, 'x')})));
  }

  int64_t first(int32_t partition = 0) { return machine.held("s", partition)->first.value; }

  void consume(std::vector<streams::Position> positions) {
    machine.streams->follow_consumers(
        {[positions = std::move(positions)](auto done) { done(positions); }});
    ASSERT_OK(machine.vacuum());
  }
  [[nodiscard]] streams::Position at(const std::string& group, int32_t partition,
                                     int64_t offset) const {
    return {{}, group, {stream, PartitionId(partition)}, Offset(offset)};
  }

  Machine machine;
  StreamId stream;
};

TEST_F(RetentionTest, NothingGoesByDefault) {
  start({});
  write(10);
  machine.runtime.run_for(24h * 30);
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(machine.read("s", 0)->size(), 10);
}

TEST_F(RetentionTest, TimeGoesByArrivalAndNeedsNoVacuum) {
  start({{"retention.ms", "600000"}});
  write(70);
  machine.runtime.run_for(5min);
  write(5);
  EXPECT_EQ(first(), 0);
  machine.runtime.run_for(6min);
  EXPECT_EQ(first(), 70);
  machine.runtime.run_for(5min);
  EXPECT_EQ(first(), 75);
  EXPECT_EQ(machine.append("s", 0, batch_of({"next"})).value(), Offset(75));
}

TEST_F(RetentionTest, SizeKeepsTheFewestBatchesThatReachIt) {
  start({{"retention.bytes", "50000"}});
  for (int total = 0; total < 1200; total += 150) {
    write(150);
    ASSERT_OK(machine.vacuum());
    EXPECT_EQ(first(), total + 150 - 47);
    EXPECT_EQ(machine.read("s", 0, {{Offset(first())}})->size(), 47);
  }
}

TEST_F(RetentionTest, ConsumptionWaitsForTheSlowestGroup) {
  start({{"weir.retention.consumed", "true"}});
  write(10, 0);
  write(10, 1);
  consume({});
  EXPECT_EQ(first(0), 0);
  consume({at("fast", 0, 9), at("fast", 1, 9), at("slow", 0, 4)});
  EXPECT_EQ(first(0), 4);
  EXPECT_EQ(first(1), 0);
  consume({at("ahead", 1, 1000)});
  EXPECT_EQ(first(1), 10);
}

TEST_F(RetentionTest, ConsumptionIsAskedAgainAfterWaitingForOtherWork) {
  start({{"weir.retention.consumed", "true"}});
  write(10);
  const streams::StreamHandle other = machine.create("other").value();
  std::vector<streams::Position> positions{at("group", 0, 9)};
  machine.streams->follow_consumers({[&](auto done) { done(positions); }});
  const Pin earlier =
      machine.streams->vacuum({}, other, [&](const Status&) { positions = {at("group", 0, 2)}; });
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(first(), 2);
}

TEST_F(RetentionTest, AnOpenTransactionIsKept) {
  start({{"retention.bytes", "0"}});
  write(3);
  ASSERT_OK(
      machine.append("s", 0, keyed_batch({{"k", "v"}}, {{ProducerId(1), ProducerEpoch(0), 0}})));
  write(3);
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(first(), 3);
}

TEST_F(RetentionTest, CompactionAloneTurnsItOff) {
  start({{"retention.bytes", "0"}, {"cleanup.policy", "compact"}});
  ASSERT_OK(machine.append("s", 0, keyed_batch({{"k", "v"}})));
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(machine.read("s", 0)->size(), 1);
}

TEST_F(RetentionTest, AReadAtACutPassesOverWhatWasTrimmedMeanwhile) {
  start({});
  write(10);
  const streams::Cut cut = machine.cut();
  ASSERT_OK(machine.trim("s", 0, Offset(6)));
  EXPECT_EQ(machine.read("s", 0, {}, cut)->size(), 4);
  EXPECT_THAT(machine.read("s", 0), FailsWith(ErrorCode::offset_out_of_range, "6 to 10"));
}

}  // namespace
}  // namespace weir::sim
