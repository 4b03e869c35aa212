#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class CompactionTest : public testing::Test {
 protected:
  void start(streams::Settings settings = {}) {
    ASSERT_OK(machine.start());
    settings.push_back({"cleanup.policy", "compact"});
    key.stream = machine.create("s", 1, std::move(settings)).value()->id;
  }

  void write(const std::vector<Keyed>& records,
             const std::optional<record::Producer>& producer = {}) {
    ASSERT_OK(machine.append("s", 0, keyed_batch(records, producer)));
  }

  /// As "offset:key=value".
  std::vector<std::string> stored(const streams::Cut& cut = {}) {
    std::vector<std::string> lines;
    const auto events = machine.read("s", 0, {}, cut, streams::Isolation::committed);
    for (const Event& event : events.value()) {
      lines.push_back(std::to_string(event.offset.value) + ":" + event.key.value_or("") +
                      (event.is_tombstone ? "" : "=" + event.value));
    }
    return lines;
  }

  std::vector<std::string> after_vacuum() {
    EXPECT_TRUE(machine.vacuum());
    return stored();
  }

  Machine machine;
  streams::PartitionKey key;
  const record::Producer first{ProducerId(1), ProducerEpoch(0), 0};
  const record::Producer second{ProducerId(2), ProducerEpoch(0), 0};
};

TEST_F(CompactionTest, TheLatestRecordOfEachKeyKeepsItsOffset) {
  start();
  write({{"a", "1"}, {"b", "1"}, {"a", "2"}});
  write({{"c", "1"}});
  write({{"c", "2"}, {"", "empty"}});
  EXPECT_THAT(after_vacuum(), ElementsAre("1:b=1", "2:a=2", "4:c=2", "5:=empty"));
  write({{"b", "2"}});
  machine.crash();
  ASSERT_OK(machine.start());
  EXPECT_THAT(after_vacuum(), ElementsAre("2:a=2", "4:c=2", "5:=empty", "6:b=2"));
}

TEST_F(CompactionTest, ATombstoneOutlivesWhatItDeletesByItsRetention) {
  start({{"delete.retention.ms", "3600000"}, {"min.compaction.lag.ms", "7200000"}});
  write({{"a", "1"}, {"b", "1"}});
  write({{"a", std::nullopt}});
  machine.runtime.run_for(119min);
  EXPECT_THAT(stored(), ElementsAre("0:a=1", "1:b=1", "2:a"));
  machine.runtime.run_for(60min);
  EXPECT_THAT(stored(), ElementsAre("1:b=1", "2:a"));
  machine.runtime.run_for(3min);
  EXPECT_THAT(stored(), ElementsAre("1:b=1"));
}

TEST_F(CompactionTest, AnEmptyBatchTakesConsumersToTheEnd) {
  start({{"delete.retention.ms", "0"}});
  write({{"a", "1"}});
  write({{"a", std::nullopt}});
  EXPECT_THAT(after_vacuum(), ElementsAre());
  const auto fetched = machine.fetch("s", 0);
  ASSERT_EQ(fetched->batches.size(), 1);
  EXPECT_EQ(record::Batch(fetched->batches.front().bytes).end_offset(), Offset(2));
}

TEST_F(CompactionTest, OnlyACommittedRecordReplacesAnother) {
  start();
  write({{"a", "plain"}, {"b", "plain"}});
  write({{"a", "aborted"}}, first);
  write({{"b", "committed"}}, second);
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(machine.read("s", 0)->size(), 4);
  ASSERT_OK(machine.end_transaction({first.id, first.epoch, false}, {key}));
  ASSERT_OK(machine.end_transaction({second.id, second.epoch, true}, {key}));
  EXPECT_THAT(after_vacuum(), ElementsAre("0:a=plain", "3:b=committed"));
  // Those two and the commit's marker.
  EXPECT_EQ(machine.read("s", 0)->size(), 3);
}

TEST_F(CompactionTest, AnAbortOutlivesTheRecordsThatItHides) {
  start();
  write({{"a", "aborted"}}, first);
  write({{"b", "open"}}, second);
  write({{"c", "aborted"}}, {{first.id, first.epoch, 1}});
  ASSERT_OK(machine.end_transaction({first.id, first.epoch, false}, {key}));
  ASSERT_OK(machine.vacuum());
  ASSERT_OK(machine.end_transaction({second.id, second.epoch, true}, {key}));
  EXPECT_THAT(stored(), ElementsAre("1:b=open"));
}

TEST_F(CompactionTest, AReaderAtACutKeepsItsVersions) {
  start();
  write({{"a", "1"}, {"b", "1"}});
  write({{"b", "2"}}, first);
  streams::Cut cut = machine.cut();
  ASSERT_OK(machine.end_transaction({first.id, first.epoch, true}, {key}));
  write({{"a", "2"}});
  ASSERT_OK(machine.vacuum());
  EXPECT_THAT(stored(cut), ElementsAre("0:a=1", "1:b=1"));
  cut = {};
  EXPECT_THAT(after_vacuum(), ElementsAre("2:b=2", "4:a=2"));
}

TEST_F(CompactionTest, AReaderThatMayHaveSeenAValueFindsItsTombstone) {
  start({{"delete.retention.ms", "0"}});
  write({{"a", "1"}});
  write({{"a", std::nullopt}});
  streams::Cut cut = machine.cut();
  ASSERT_OK(machine.vacuum());
  machine.runtime.run_for(5min);
  EXPECT_THAT(stored(cut), ElementsAre("1:a"));
  cut = {};
  EXPECT_THAT(after_vacuum(), ElementsAre());
}

TEST_F(CompactionTest, ItWaitsForTheDirtyRatioOrTheLongestLag) {
  start({{"max.compaction.lag.ms", "3600000"}});
  for (int index = 0; index < 10; ++index) write({{std::to_string(index), "old"}});
  machine.runtime.run_for(1min);
  write({{"0", "new"}});
  machine.runtime.run_for(59min);
  EXPECT_EQ(stored().size(), 11);
  machine.runtime.run_for(2min);
  EXPECT_EQ(stored().size(), 10);
}

TEST_F(CompactionTest, MoreKeysThanFitInMemoryTakeSeveralTurns) {
  start();
  constexpr int key_count = 1000;
  for (int index = 0; index < 3 * key_count; index += 2) {
    write(
        {{std::to_string(index % key_count), "v"}, {std::to_string((index + 1) % key_count), "v"}});
  }
  const std::vector<std::string> lines = after_vacuum();
  ASSERT_EQ(lines.size(), key_count);
  EXPECT_EQ(lines.front(), "2000:0=v");
  EXPECT_EQ(lines.back(), "2999:999=v");
}

}  // namespace
}  // namespace weir::sim
