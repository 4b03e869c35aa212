#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

/// With the rewriter out of the way, each object is a journal file as it was sealed.
class Tiering : public MachineTest {
 protected:
  Tiering() { machine.options.rewrite_interval = std::chrono::days(365); }
};

TEST_F(Tiering, WritesEachByteOnce) {
  const uint64_t before = machine.disk.written_bytes();
  write(50, 100 * kib);
  ASSERT_OK(machine.stop());
  EXPECT_LT(machine.disk.written_bytes() - before, 50 * 120 * kib);
  ASSERT_EQ(machine.disk.files("/journal/0").size(), 1);
  EXPECT_EQ(machine.disk.read_file(machine.disk.files("/journal/0").front())->size(), sector_bytes);
  ASSERT_OK(machine.start());
  expect_all_written();
}

TEST_F(Tiering, SealsAQuietFileByAge) {
  restart();
  const size_t earlier_count = machine.disk.files("/objects/").size();
  write(1);
  idle();
  EXPECT_EQ(machine.disk.files("/objects/").size(), earlier_count);
  machine.runtime.run_for(machine.options.journal_file_age);
  const std::vector<std::string> journal = machine.disk.files("/journal/0");
  ASSERT_EQ(journal.size(), 1);
  EXPECT_EQ(machine.disk.read_file(journal.front())->size(), sector_bytes);

  machine.runtime.run_for(10 * machine.options.journal_file_age);
  const std::vector<std::string> objects = machine.disk.files("/objects/");
  restart();
  restart();
  EXPECT_EQ(machine.disk.files("/objects/"), objects);
  expect_all_written();
}

TEST_F(Tiering, CheckpointsHoldOnlyWhatChangedAndDoNotPileUp) {
  ASSERT_OK(machine.create("wide", 300));
  for (int partition = 0; partition < 300; ++partition) {
    ASSERT_OK(machine.append("wide", partition, batch_of({"x"})));
  }
  write(200);
  idle();
  std::vector<size_t> sizes;
  for (const std::string& path : machine.disk.files("/checkpoints/")) {
    sizes.push_back(machine.disk.read_file(path)->size());
  }
  EXPECT_THAT(sizes.size(), testing::AllOf(testing::Ge(2), testing::Le(16)));
  EXPECT_LT(sizes.back() * 5, sizes.front());
}

TEST_F(Tiering, KeepsMemoryWithinTheCachesShare) {
  write(500, 5 * kib);
  expect_all_written();
  EXPECT_LE(machine.memory.used_bytes(),
            machine.memory.cache_bytes() + machine.memory.capacity_bytes() / 64);
}

TEST_F(Tiering, ACatchUpReadLeavesTheTailInMemory) {
  write(200);
  expect_all_written();
  for (const std::string& path : machine.disk.files(".journal")) {
    machine.disk.tamper(path, [](Bytes& bytes) { bytes.assign(bytes.size(), '\0'); });
  }
  EXPECT_EQ(machine.read("s", 0, {{Offset(198)}}).value().size(), 2);
  EXPECT_FALSE(machine.read("s", 0).has_value());
}

TEST_F(Tiering, ADirectoryBelongsToOneServerAndOneTier2) {
  const auto open = [&](const std::string& data, const std::string& tier2) {
    return streams::Streams::open(machine.runtime, machine.disk, machine.memory,
                                  {.data_directory = data, .tier2_directory = tier2});
  };
  EXPECT_THAT(open("/data", ""), FailsWith(ErrorCode::unavailable, "/data is locked"));
  ASSERT_OK(machine.disk.make_directory("/copy/journal"));
  ASSERT_OK(machine.disk.replace_file("/copy/identity", *machine.disk.read_file("/data/identity")));
  EXPECT_THAT(open("/copy", "/data/tier2"), FailsWith(ErrorCode::unavailable, "tier2 is locked"));
  write(1);
  machine.crash();
  ASSERT_OK(open("/other", ""));
  EXPECT_THAT(open("/other", "/data/tier2"), FailsWith(ErrorCode::invalid_argument, "--tier2"));
  EXPECT_THAT(open("/data", "/elsewhere"), FailsWith(ErrorCode::invalid_argument, "--tier2"));
  ASSERT_OK(machine.start());
  expect_all_written();
}

}  // namespace
}  // namespace weir::sim
