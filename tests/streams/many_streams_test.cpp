#include <set>

#include "machine_test.hpp"

namespace weir::sim {
namespace {

/// The machine keeps only a few partitions open, so most of these streams rest as images.
class ManyStreams : public MachineTest {
 protected:
  using Names = std::set<std::string>;
  static constexpr int count = 60;

  void SetUp() override {
    machine.options.shard_count = 2;
    MachineTest::SetUp();
    for (int index = 0; index < count; ++index) ASSERT_OK(machine.create(name(index)));
  }

  static std::string name(uint64_t index) { return "s" + std::to_string(index); }

  Names changed_after(LogicalTime since) {
    Names names;
    for (const auto& stream : machine.runtime.await<std::vector<streams::StreamHandle>>(
             [&](auto done) { machine.streams->list_changed(since, std::move(done)); })) {
      EXPECT_TRUE(names.insert(stream->name).second) << stream->name << " is named twice";
    }
    return names;
  }

  void write_to_all() {
    for (int index = 0; index < count; ++index)
      ASSERT_OK(machine.append(name(index), 0, batch_of({"x"})));
  }
};

TEST_F(ManyStreams, JustThoseAppendedToOrTrimmedAreListedAsChanged) {
  Names ever;
  for (int round = 0; round < 20; ++round) {
    const LogicalTime since = machine.cut().time;
    Names expected;
    for (uint64_t left = machine.random.below(15); left > 0; --left) {
      const std::string stream = name(machine.random.below(count));
      const streams::Holding held = machine.held(stream).value();
      if (machine.random.one_in(3)) continue;
      if (held.first < held.end) {
        ASSERT_OK(machine.trim(stream, 0, held.end));
      } else {
        ASSERT_OK(machine.append(stream, 0, batch_of({"x"})));
      }
      expected.insert(stream);
      ever.insert(stream);
    }
    EXPECT_EQ(changed_after(since), expected);
    EXPECT_EQ(changed_after(LogicalTime()), ever);
  }
  restart();
  EXPECT_EQ(changed_after(LogicalTime()), ever);
  EXPECT_EQ(changed_after(machine.cut().time), Names());
}

TEST_F(ManyStreams, MarkersAndCompactionAreChangesButMovingBytesIsNot) {
  ASSERT_OK(machine.create("keyed", 1, {{"cleanup.policy", "compact"}}));
  for (const char* value : {"old", "new"})
    ASSERT_OK(machine.append("keyed", 0, keyed_batch({{"key", value}})));
  const record::Producer producer{ProducerId(7), ProducerEpoch(0), 0};
  ASSERT_OK(machine.append("s", 0, keyed_batch({{"key", "value"}}, producer)));
  const LogicalTime before_compaction = machine.cut().time;
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(changed_after(before_compaction), Names{"keyed"});

  // Each record has a sector to itself, so the vacuum moves them all.
  write_to_all();
  const LogicalTime since = machine.cut().time;
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(changed_after(since), Names());
  ASSERT_OK(machine.end_transaction({producer.id, producer.epoch, true},
                                    {{machine.streams->find({}, "s")->id, PartitionId(0)}}));
  EXPECT_EQ(changed_after(since), Names{"s"});
}

TEST_F(ManyStreams, ARestingPartitionKeepsItsProducersAndTransactions) {
  const Bytes once = batch_of({"once"}, Timestamp(0), {ProducerId(3), ProducerEpoch(0), 0});
  ASSERT_OK(machine.append("s", 0, once));
  ASSERT_OK(machine.append("s0", 0,
                           keyed_batch({{"key", "open"}}, {{ProducerId(4), ProducerEpoch(0), 0}})));
  for (int round = 0; round < 3; ++round) {
    for (int index = 1; index < count; ++index)
      ASSERT_OK(machine.append(name(index), 0, batch_of({"x"})));
    if (round == 1) restart();
    if (round == 2) {
      machine.crash();
      ASSERT_OK(machine.start());
    }
    EXPECT_EQ(machine.cut().undecided->size(), 1);
    EXPECT_EQ(machine.append("s", 0, once), Offset(0));
    EXPECT_EQ(machine.held("s")->end, Offset(1));
    for (int index = 1; index < count; ++index)
      EXPECT_EQ(machine.read(name(index), 0)->size(), round + 1);
  }
}

}  // namespace
}  // namespace weir::sim
