#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// Stream "s" shares every file with stream "bulk", which is nine times its size.
class ReclaimTest : public MachineTest {
 protected:
  void SetUp() override {
    machine.options.journal_file_bytes = 64 * kib;
    MachineTest::SetUp();
    ASSERT_OK(machine.create("bulk"));
    for (int index = 0; index < 100; ++index) {
      write(1, 1500);
      ASSERT_OK(machine.append("bulk", 0, batch_of({std::string(14'000, 'b')})));
    }
  }

  uint64_t object_bytes() {
    uint64_t bytes = 0;
    for (const std::string& path : machine.disk.files("/objects/"))
      bytes += machine.disk.read_file(path)->size();
    return bytes;
  }

  static constexpr uint64_t little_bytes = 250'000;
};

TEST_F(ReclaimTest, APurgedStreamLeavesTheFilesThatItShared) {
  EXPECT_GT(object_bytes(), 1'400'000);
  ASSERT_OK(machine.remove("bulk"));
  machine.runtime.run_for(1min);
  EXPECT_LT(object_bytes(), little_bytes);
  expect_all_written();
  machine.crash();
  machine.disk.lose_power();
  ASSERT_OK(machine.start());
  expect_all_written();
}

TEST_F(ReclaimTest, TrimmedRecordsLeaveAndTheRestStay) {
  ASSERT_OK(machine.trim("bulk", 0, Offset(97)));
  ASSERT_OK(machine.vacuum());
  EXPECT_LT(object_bytes(), little_bytes);
  EXPECT_EQ(machine.read("bulk", 0, {{Offset(97)}})->size(), 3);
  expect_all_written();
}

TEST_F(ReclaimTest, WhatARestartForgotIsFreedToo) {
  ASSERT_OK(machine.remove("bulk"));
  ASSERT_OK(machine.disk.replace_file("/data/tier2/objects/0000000099.zstd.pack.draft",
                                      Bytes(little_bytes, 'd')));
  restart();
  machine.runtime.run_for(11min);
  EXPECT_LT(object_bytes(), little_bytes);
}

TEST_F(ReclaimTest, ObjectsOfARetiredShardAreFreed) {
  machine.options.shard_count = 3;
  restart();
  write(50, 1500);
  for (int index = 0; index < 50; ++index)
    ASSERT_OK(machine.append("bulk", 0, batch_of({std::string(14'000, 'b')})));
  machine.options.shard_count = 1;
  restart();
  ASSERT_OK(machine.remove("bulk"));
  ASSERT_OK(machine.vacuum());
  EXPECT_LT(object_bytes(), little_bytes * 3 / 2);
  machine.options.shard_count = 3;
  restart();
  expect_all_written();
}

TEST_F(ReclaimTest, AnIdleServerComesToRest) {
  ASSERT_OK(machine.remove("bulk"));
  machine.runtime.run_for(30min);
  const uint64_t written_bytes = machine.disk.written_bytes();
  machine.runtime.run_for(5h);
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(machine.disk.written_bytes(), written_bytes);
}

TEST_F(ReclaimTest, ACensusThatCannotRememberEveryPageStillSparesMostReading) {
  constexpr int32_t partition_count = 12;
  ASSERT_OK(machine.create("wide", partition_count));
  for (int index = 0; index < 3 * 32 * partition_count; ++index)
    ASSERT_OK(machine.append("wide", index % partition_count, batch_of({"w"})));
  ASSERT_OK(machine.vacuum());
  restart();
  std::ignore = machine.disk.take_read_count();
  ASSERT_OK(machine.vacuum());
  const uint64_t first_reads = machine.disk.take_read_count();
  ASSERT_OK(machine.vacuum());
  const uint64_t reads = machine.disk.take_read_count();
  EXPECT_GT(reads, 0);
  EXPECT_LT(reads, first_reads / 2);
}

TEST_F(ReclaimTest, AFullDiskIsFreedAndWritesResume) {
  machine.disk.capacity_bytes = machine.disk.used_bytes();
  while (machine.append("bulk", 0, batch_of({std::string(14'000, 'b')}))) idle();
  ASSERT_OK(machine.remove("bulk"));
  machine.runtime.run_for(2min);
  EXPECT_LT(object_bytes(), little_bytes);
  write(100, 1500);
  expect_all_written();
}

TEST_F(ReclaimTest, ADamagedBatchStaysWhereItIsAndIsNeverCopied) {
  restart();
  const std::string victim = machine.disk.files("/objects/").at(5);
  machine.disk.tamper(victim, [](Bytes& bytes) { bytes[bytes.find("......")] = '!'; });
  restart();
  ASSERT_OK(machine.remove("bulk"));
  EXPECT_THAT(machine.vacuum(), FailsWith(ErrorCode::damaged, victim));
  machine.runtime.run_for(1min);
  const uint64_t written_bytes = machine.disk.written_bytes();
  machine.runtime.run_for(5min);
  EXPECT_EQ(machine.disk.written_bytes(), written_bytes);
  machine.disk.tamper(victim, [](Bytes& bytes) { bytes[bytes.find("!.....")] = '.'; });
  expect_all_written();
  ASSERT_OK(machine.vacuum());
  EXPECT_LT(object_bytes(), little_bytes);
}

TEST_F(ReclaimTest, NothingIsDeletedWhileAnIndexCannotBeRead) {
  restart();
  ASSERT_OK(machine.remove("bulk"));
  const std::vector<std::string> objects = machine.disk.files("/objects/");
  const auto invert = [&] {
    for (const std::string& path : objects) {
      machine.disk.tamper(path, [](Bytes& bytes) {
        for (char& byte : bytes) byte = static_cast<char>(~byte);
      });
    }
  };
  invert();
  EXPECT_THAT(machine.vacuum(), FailsWith(ErrorCode::damaged, "index page"));
  invert();
  EXPECT_THAT(machine.disk.files("/objects/"), testing::IsSupersetOf(objects));
  expect_all_written();
}

TEST_F(ReclaimTest, ANewPackIsNeverTakenForADeletedOne) {
  // Each generation's page lies at the same place in its pack, and a read leaves it in the cache.
  ASSERT_OK(machine.remove("bulk"));
  for (int generation = 0; generation < 6; ++generation) {
    const Offset start = machine.held("s")->end;
    ASSERT_OK(machine.trim("s", 0, start));
    written.clear();
    write(40);
    const std::vector<std::string> old_packs = machine.disk.files(".pack");
    ASSERT_OK(machine.vacuum());
    EXPECT_TRUE(machine.read("s", 0, {{start}}).value() == written);
    EXPECT_TRUE(old_packs.empty() || machine.disk.files(".pack").back() > old_packs.back());
    restart();
    EXPECT_TRUE(machine.read("s", 0, {{start}}).value() == written);
  }
}

TEST_F(ReclaimTest, AReadThatIsWaitingForMemoryKeepsItsObjects) {
  restart();
  ASSERT_OK(machine.remove("bulk"));
  Reservation all_memory = machine.memory.overdraw(machine.memory.capacity_bytes());
  const auto other_work = machine.runtime.make_executor("other", 1);
  other_work->post_after(10s, [&] { all_memory = {}; });

  const streams::StreamHandle stream = machine.streams->find({}, "s");
  Result<std::vector<Event>> events;
  machine.streams->read({}, {{{stream.get()}}}, {}, [&](const auto& results) {
    events = results.front().transform(events_in);
  });
  ASSERT_OK(machine.vacuum());
  machine.runtime.run_for(11s);
  ASSERT_OK(events);
  ASSERT_FALSE(events->empty());
  EXPECT_TRUE(std::ranges::equal(*events, std::span(written).first(events->size())));
  EXPECT_LT(object_bytes(), little_bytes);
}

TEST_F(ReclaimTest, AVacuumEndsWhenNobodyWaitsForIt) {
  ASSERT_OK(machine.remove("bulk"));
  const auto outcome = machine.runtime.await<Status>(
      [&](auto done) { std::ignore = machine.streams->vacuum({}, nullptr, std::move(done)); });
  EXPECT_THAT(outcome, FailsWith(ErrorCode::unavailable, "cancelled"));
}

TEST_F(ReclaimTest, ALostShardIsNotMistakenForANewOneAfterItsFirstObjectHasGone) {
  ASSERT_OK(machine.vacuum());
  ASSERT_OK(machine.stop());
  ASSERT_THAT(machine.disk.files("0000-0000000000.journal"), testing::IsEmpty());
  for (const char* part : {"/journal/0000", ".manifest"}) {
    for (const std::string& path : machine.disk.files(part)) ASSERT_OK(machine.disk.remove(path));
  }
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, "the latest manifest is missing"));
}

}  // namespace
}  // namespace weir::sim
