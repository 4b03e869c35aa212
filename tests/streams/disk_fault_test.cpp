#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

using DiskFault = MachineTest;

TEST_F(DiskFault, AFailedSyncIsNeverRetried) {
  int failures = 0;
  machine.options.on_failure = [&](const Error&) { ++failures; };
  restart();
  write(1);
  int syncs = 0;
  machine.disk.should_fail = [&](std::string_view action, const std::string& path) {
    return action == "sync" && path.ends_with(".journal") && ++syncs == 1;
  };
  EXPECT_THAT(machine.append("s", 0, batch_of({"unsure"})),
              FailsWith(ErrorCode::outcome_unknown, "sync"));
  EXPECT_THAT(machine.append("s", 0, batch_of({"later"})),
              FailsWith(ErrorCode::unavailable, "failed"));
  idle();
  EXPECT_EQ(syncs, 1);
  EXPECT_EQ(failures, 1);
  expect_all_written();
  EXPECT_FALSE(machine.stop().has_value());
}

TEST_F(DiskFault, AFullDiskRefusesWritesServesTheRestAndRecoversByItself) {
  // Sealing a file would give back the space that it had been allocated.
  machine.options.journal_file_bytes = 256 * kib;
  restart();
  ASSERT_OK(machine.create("doomed"));
  write(5);
  machine.disk.capacity_bytes = machine.disk.used_bytes();
  Result<Offset> offset;
  while ((offset = machine.append("s", 0, batch_of({"filler"})))) {
    written.push_back({*offset, Timestamp(0), "filler"});
  }
  EXPECT_THAT(offset, FailsWith(ErrorCode::disk_full, "free space"));
  idle();
  EXPECT_THAT(machine.append("s", 0, batch_of({"still"})), FailsWith(ErrorCode::disk_full, ""));
  expect_all_written();
  EXPECT_THAT(machine.create("another"), FailsWith(ErrorCode::disk_full, "free space"));
  ASSERT_OK(machine.remove("doomed"));

  machine.crash();
  ASSERT_OK(machine.start());
  expect_all_written();

  machine.disk.capacity_bytes += 1 * mib;
  idle();
  write(20);
  expect_all_written();
}

TEST_F(DiskFault, CoordinatorsLeaveEnoughOfTheReserveToDelete) {
  machine.options.disk_reserve_bytes = 256 * kib;
  restart();
  write(40, 20 * kib);
  idle();
  machine.disk.capacity_bytes = machine.disk.used_bytes();
  const streams::StreamHandle groups = machine.streams->find(streams::InternalStream::groups);
  const Bytes batch = batch_of({"an offset"});
  const auto commit = [&] {
    return machine.runtime
        .await<std::vector<Result<streams::Appended>>>([&](auto done) {
          machine.streams->append({}, {{{groups.get()}, batch}}, std::move(done));
        })
        .front();
  };
  int committed_count = 0;
  while (commit()) ++committed_count;
  EXPECT_GT(committed_count, 10);
  EXPECT_THAT(commit(), FailsWith(ErrorCode::disk_full, "free space"));

  ASSERT_OK(machine.remove("s"));
  ASSERT_OK(machine.vacuum());
  idle();
  ASSERT_OK(commit());
}

TEST_F(DiskFault, AnOutageOfTier2LosesNothingAndIsMadeUpFor) {
  machine.disk.should_fail = [](auto, const std::string& path) { return path.contains("/tier2"); };
  write(100);
  EXPECT_GT(machine.disk.files("/journal/0").size(), 10);
  expect_all_written();

  machine.disk.should_fail = nullptr;
  idle();
  EXPECT_LE(machine.disk.files("/journal/0").size(), 1);
  expect_all_written();
}

}  // namespace
}  // namespace weir::sim
