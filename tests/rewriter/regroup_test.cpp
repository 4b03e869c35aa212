#include "rewriter/regrouping.hpp"
#include "rewriter/rewriter.hpp"
#include "streams/machine_test.hpp"
#include "streams/streams_state.hpp"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

class RegroupTest : public MachineTest {
 protected:
  uint64_t bytes_of(const std::string& part) {
    uint64_t bytes = 0;
    for (const std::string& path : machine.disk.files(part))
      bytes += machine.disk.read_file(path)->size();
    return bytes;
  }
};

TEST_F(RegroupTest, HistoryIsCompressedSoonAfterItIsWritten) {
  write(200, 3000);
  EXPECT_GT(bytes_of("/objects/"), 600'000);
  machine.runtime.run_for(2min);
  EXPECT_LT(bytes_of("/objects/"), 60'000)
      << testing::PrintToString(machine.disk.files("/objects/"));
  expect_all_written();
  machine.crash();
  machine.disk.lose_power();
  ASSERT_OK(machine.start());
  expect_all_written();
}

TEST_F(RegroupTest, ATrickleLeavesNoPileOfSmallObjects) {
  for (int turn = 0; turn < 150; ++turn) {
    write(1);
    machine.runtime.run_for(25min);
  }
  EXPECT_LE(machine.disk.files("/objects/").size(), 20);
  expect_all_written();
}

TEST_F(RegroupTest, ADamagedBlockFailsOnlyTheBatchesInIt) {
  write(200, 3000);
  machine.runtime.run_for(2min);
  const std::string victim = machine.disk.files(".pack").at(2);
  machine.disk.tamper(victim, [](Bytes& bytes) { bytes.resize(bytes.size() - 1); });
  restart();
  size_t failures = 0;
  for (const Event& event : written) {
    const auto fetched = machine.fetch("s", 0, {{event.offset}});
    if (fetched) {
      EXPECT_EQ(events_in(*fetched).front(), event);
    } else {
      EXPECT_THAT(fetched, FailsWith(ErrorCode::damaged, victim));
      ++failures;
    }
  }
  EXPECT_GT(failures, 0);
  EXPECT_LT(failures, 12);
}

TEST_F(RegroupTest, HeldObjectsStayAndAVacuumWaitsForThem) {
  write(200, 3000);
  Pin held = machine.runtime.await<Pin>(
      [&](auto done) { machine.streams->state().rewriter->hold_objects(std::move(done)); });
  const std::vector<std::string> objects = machine.disk.files("/objects/");
  ASSERT_OK(machine.trim("s", 0, Offset(200)));
  std::optional<Status> vacuumed;
  const Pin interest =
      machine.streams->vacuum({}, nullptr, [&](Status status) { vacuumed = std::move(status); });
  machine.runtime.run_for(1h);
  EXPECT_THAT(machine.disk.files("/objects/"), testing::IsSupersetOf(objects));
  EXPECT_FALSE(vacuumed);
  held.reset();
  idle();
  EXPECT_TRUE(vacuumed && *vacuumed);
  EXPECT_LT(bytes_of("/objects/"), 60'000);
}

TEST(Regrouping, YieldsToHeavyIngestButNotForEver) {
  Instant now;
  rewriter::Regrouping regrouping({30s, 10min, 8 * mib}, now);
  uint32_t file = 0;
  const auto ingest_for = [&](Duration duration) {
    for (const Instant end = now + duration; now < end; now += 10s, ++file)
      regrouping.note(now, file * gib, {{ShardId(0), file}});
  };
  ingest_for(10min);
  EXPECT_FALSE(regrouping.is_due());
  ingest_for(1min);
  ASSERT_TRUE(regrouping.is_due());
  EXPECT_TRUE(regrouping.takes({ShardId(0), file - 5}));
  EXPECT_FALSE(regrouping.takes({ShardId(0), file - 3}));
  regrouping.catch_up();
  ingest_for(1min);
  EXPECT_FALSE(regrouping.is_due());
  regrouping.note(now, (file - 1) * gib, {{ShardId(0), file}});
  EXPECT_TRUE(regrouping.is_due());
}

}  // namespace
}  // namespace weir::sim
