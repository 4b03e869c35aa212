#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

using streams::Isolation;
using testing::ElementsAre;
using testing::IsEmpty;

/// Stream "t" has a partition on each of two shards.
class TransactionTest : public testing::Test {
 protected:
  void SetUp() override {
    machine.options.shard_count = 2;
    ASSERT_OK(machine.start());
    stream = machine.create("t", 2).value()->id;
  }

  Result<Offset> send(int64_t producer, int32_t partition, const std::string& value,
                      int16_t epoch = 0) {
    int32_t& sequence = sequences[{producer, partition, epoch}];
    const record::Producer from{ProducerId(producer), ProducerEpoch(epoch), sequence};
    auto offset = machine.append("t", partition, keyed_batch({{"k", value}}, from));
    if (offset) ++sequence;
    return offset;
  }

  [[nodiscard]] std::vector<streams::PartitionKey> both() const {
    return {{stream, PartitionId(0)}, {stream, PartitionId(1)}};
  }

  void end(int64_t producer, bool commits, int16_t epoch = 0) {
    ASSERT_OK(
        machine.end_transaction({ProducerId(producer), ProducerEpoch(epoch), commits}, both()));
  }

  std::vector<std::string> committed(int32_t partition, const streams::Cut& cut = {}) {
    std::vector<std::string> values;
    const auto events = machine.read("t", partition, {}, cut, Isolation::committed);
    for (const Event& event : events.value()) values.push_back(event.value);
    return values;
  }

  Machine machine;
  StreamId stream;
  std::map<std::tuple<int64_t, int32_t, int16_t>, int32_t> sequences;
};

TEST_F(TransactionTest, AnOpenTransactionHoldsBackConsumersButNotACut) {
  ASSERT_OK(send(1, 0, "open"));
  ASSERT_OK(machine.append("t", 0, batch_of({"plain"})));
  ASSERT_OK(send(2, 0, "committed"));
  end(2, true);

  EXPECT_EQ(machine.held("t")->stable, Offset(0));
  EXPECT_THAT(committed(0), IsEmpty());
  EXPECT_THAT(committed(0, machine.cut()), ElementsAre("plain", "committed"));
  end(1, true);
  EXPECT_EQ(machine.held("t")->stable, machine.held("t")->end);
  EXPECT_THAT(committed(0), ElementsAre("open", "plain", "committed"));
}

TEST_F(TransactionTest, ACutDoesNotSeeACommitThatCameAfterIt) {
  ASSERT_OK(send(1, 0, "a"));
  const streams::Cut before = machine.cut();
  end(1, true);
  EXPECT_THAT(committed(0, before), IsEmpty());
  EXPECT_THAT(committed(0, machine.cut()), ElementsAre("a"));
}

TEST_F(TransactionTest, NoCutSplitsATransaction) {
  std::vector<streams::Cut> cuts;
  for (int round = 0; round < 100; ++round) {
    ASSERT_OK(send(1, 0, "a"));
    ASSERT_OK(send(1, 1, "a"));
    const auto take_cuts = [&] {
      for (int count = 0; count < 3; ++count) {
        machine.streams->cut(
            [&](Result<streams::Cut> cut) { cuts.push_back(std::move(cut).value()); });
        for (uint64_t steps = machine.random.below(4); steps > 0; --steps) machine.runtime.step();
      }
    };
    take_cuts();
    machine.streams->end_transaction({ProducerId(1), ProducerEpoch(0), true}, both(),
                                     [](const Status&) {});
    take_cuts();
    EXPECT_EQ(committed(0, machine.cut()).size(), round + 1);
  }
  for (const streams::Cut& cut : cuts)
    EXPECT_EQ(committed(0, cut).size(), committed(1, cut).size());
}

TEST_F(TransactionTest, AFetchNamesAnAbortWhoseMarkerIsFilesAway) {
  ASSERT_OK(send(7, 0, "aborted"));
  for (int index = 0; index < 100; ++index)
    ASSERT_OK(machine.append("t", 0, batch_of({std::string(1000, 'x')})));
  end(7, false);
  ASSERT_OK(send(7, 0, "committed"));
  end(7, true);
  for (int life = 0; life < 2; ++life) {
    const auto first = machine.fetch("t", 0, {}, {.max_bytes = 1, .isolation = Isolation::stable});
    ASSERT_OK(first);
    EXPECT_EQ(first->batches.size(), 1);
    EXPECT_THAT(first->aborted, ElementsAre(shard::AbortedTransaction{ProducerId(7), Offset(0)}));
    EXPECT_THAT(machine.fetch("t", 0, {{Offset(102)}}, {.isolation = Isolation::stable})->aborted,
                IsEmpty());
    const std::vector<std::string> values = committed(0);
    EXPECT_EQ(values.size(), 101);
    EXPECT_EQ(values.back(), "committed");
    ASSERT_OK(machine.stop());
    ASSERT_OK(machine.start());
  }
}

TEST_F(TransactionTest, OpenTransactionsSurviveCheckpointsCrashesAndMoves) {
  ASSERT_OK(send(1, 0, "checkpointed"));
  ASSERT_OK(machine.stop());
  ASSERT_OK(machine.start());
  ASSERT_OK(send(2, 1, "replayed"));
  machine.crash();
  machine.options.shard_count = 3;
  ASSERT_OK(machine.start());

  EXPECT_EQ(machine.cut().undecided->size(), 2);
  end(1, false);
  end(2, true);
  EXPECT_THAT(*machine.cut().undecided, IsEmpty());
  EXPECT_THAT(committed(0), IsEmpty());
  EXPECT_THAT(committed(1), ElementsAre("replayed"));
}

TEST(SpareCopy, ThatAFullDiskCannotReleaseIsInNoCut) {
  int started_count = 0;
  // A crash at some of these points of a move leaves the partition's state on two shards.
  for (uint64_t changes = 0; changes < 200; ++changes) {
    Machine machine;
    ASSERT_OK(machine.start());
    ASSERT_OK(machine.create("t", 2));
    ASSERT_OK(
        machine.append("t", 1, keyed_batch({{"k", "v"}}, {{ProducerId(1), ProducerEpoch(0), 0}})));
    ASSERT_OK(machine.stop());
    machine.options.shard_count = 2;
    machine.disk.halt_after(changes);
    std::ignore = machine.start();
    machine.crash();
    machine.disk.resume();
    machine.disk.capacity_bytes = 0;
    if (!machine.start()) continue;
    ++started_count;
    EXPECT_EQ(machine.cut().undecided->size(), 1) << changes;
  }
  EXPECT_GT(started_count, 0);
}

TEST_F(TransactionTest, AMarkerOfAHigherEpochFencesTheOldOne) {
  ASSERT_OK(send(1, 0, "a"));
  end(1, true, 1);
  for (const int32_t partition : {0, 1}) {
    EXPECT_THAT(send(1, partition, "late"), FailsWith(ErrorCode::stale_producer_epoch, "epoch 0"));
    ASSERT_OK(send(1, partition, "next", 1));
  }
}

TEST_F(TransactionTest, NothingForeignGetsInsideATransaction) {
  ASSERT_OK(send(1, 0, "a"));
  EXPECT_THAT(send(1, 0, "next", 1), FailsWith(ErrorCode::transaction_ending, "producer 1"));
  EXPECT_THAT(machine.append("t", 0, batch_of({"plain"}, {}, {ProducerId(1), ProducerEpoch(0), 1})),
              FailsWith(ErrorCode::outside_transaction, "producer 1"));
}

TEST_F(TransactionTest, AWaitForAStableOffsetEndsWithTheMarker) {
  ASSERT_OK(send(1, 0, "a"));
  const streams::StreamHandle handle = machine.streams->find({}, "t");
  bool is_ready = false;
  const Pin watch = machine.streams->watch(
      {}, {{{handle.get()}, Offset(0)}}, [&] { is_ready = true; }, Isolation::stable);
  ASSERT_OK(machine.append("t", 0, batch_of({"plain"})));
  EXPECT_FALSE(is_ready);
  end(1, false);
  EXPECT_TRUE(is_ready);
}

TEST_F(TransactionTest, MarkersWaitOutAFullDiskWhileCutsSeeTheDecision) {
  ASSERT_OK(send(1, 0, "a"));
  ASSERT_OK(send(1, 1, "a"));
  ASSERT_OK(machine.stop());
  ASSERT_OK(machine.start());
  machine.runtime.run_for(std::chrono::seconds(1));
  // With a size of zero, not even the reserve helps.
  const uint64_t capacity_bytes = std::exchange(machine.disk.capacity_bytes, 0);
  // Markers for no transaction use up what the journal has already allocated.
  for (int count = 0; count < 20; ++count) end(2, true);
  std::optional<Status> ended;
  machine.streams->end_transaction({ProducerId(1), ProducerEpoch(0), true}, both(),
                                   [&](Status status) { ended = std::move(status); });
  machine.runtime.run_for(std::chrono::seconds(5));
  EXPECT_FALSE(ended);
  const streams::Cut cut = machine.cut();
  EXPECT_EQ(committed(0, cut).front(), "a");
  EXPECT_THAT(committed(1, cut), ElementsAre("a"));

  machine.disk.capacity_bytes = capacity_bytes;
  machine.runtime.run_for(std::chrono::seconds(5));
  ASSERT_TRUE(ended && ended->has_value());
  EXPECT_EQ(machine.held("t")->stable, machine.held("t")->end);
}

}  // namespace
}  // namespace weir::sim
