#include <filesystem>

#include "base/document.hpp"
#include "sim/shared_tier2.hpp"
#include "streams/machine_test.hpp"
#include "streams/restore_points.hpp"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Status checkpoint_on(Machine& machine) {
  return machine.runtime.await<Status>(
      [&](auto done) { machine.streams->checkpoint(std::move(done)); });
}

ProducerId draw_producer(Machine& machine) {
  return machine.runtime
      .await<Result<ProducerId>>(
          [&](auto done) { machine.streams->new_producer_id({}, std::move(done)); })
      .value();
}

/// The machine's tier 2 is a directory.
class Adoption : public MachineTest {
 protected:
  Adoption() { machine.options.tier2_directory = "/tier2"; }

  Status start_in(const std::string& data_directory) {
    machine.options.data_directory = data_directory;
    return machine.start();
  }

  /// Puts a released tier 2 in the place of the machine's own.
  void load_golden_tier2(const std::string& name) {
    machine.crash();
    machine.options.tier2_directory = "/" + name;
    const std::string root = "golden/" + name + "/tier2";
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
      const std::string path = "/" + name + entry.path().string().substr(root.size());
      ASSERT_OK(entry.is_directory()
                    ? machine.disk.make_directory(path)
                    : machine.disk.replace_file(path, *system_disk().read_file(entry.path())));
    }
  }
};

TEST_F(Adoption, ReportsExactlyHowFarItGot) {
  ASSERT_OK(machine.create("wide", 2));
  write(3);
  ASSERT_OK(machine.trim("s", 0, Offset(1)));
  machine.runtime.run_for(Instant(1s) - machine.runtime.now());
  ASSERT_OK(checkpoint_on(machine));
  ASSERT_OK(machine.append("wide", 1, batch_of({"lost"})));
  machine.crash();

  // Nor does an adoption that was cut short move the time.
  machine.runtime.run_for(1h);
  machine.disk.should_fail = [](auto, const std::string& path) { return path.contains(".txt"); };
  ASSERT_FALSE(start_in("/new"));
  machine.disk.should_fail = nullptr;
  ASSERT_OK(machine.start());
  restart();
  const Bytes report = *machine.disk.read_file("/new/adoption.txt");
  EXPECT_THAT(report, HasSubstr("\ncomplete_until\t2027-01-15T08:00:01.000Z\n"));
  const std::string s = "s\t" + std::to_string(machine.streams->find({}, "s")->id.value);
  const std::string wide = "wide\t" + std::to_string(machine.streams->find({}, "wide")->id.value);
  EXPECT_THAT(report, testing::EndsWith("end_offset\n" + s + "\t0\t1\t3\n" + wide + "\t0\t0\t0\n" +
                                        wide + "\t1\t0\t0\n"));
}

TEST_F(Adoption, GivesOutNothingThatALostIntervalHas) {
  ASSERT_OK(checkpoint_on(machine));
  for (const char* next : {"/second", "/third", "/fourth"}) {
    const uint64_t cluster = machine.streams->cluster_id();
    const StreamId lost_stream = machine.create("lost").value()->id;
    const ProducerId lost_producer = draw_producer(machine);
    const LeaderEpoch lost_epoch = machine.streams->find({}, "s")->segments[0].leader_epoch + 100;
    const LogicalTime lost_time = machine.cut().time;
    machine.crash();
    ASSERT_OK(start_in(next));
    ASSERT_EQ(machine.streams->find({}, "lost"), nullptr);
    EXPECT_EQ(machine.streams->cluster_id(), cluster);
    EXPECT_GT(machine.create("new").value()->id, lost_stream);
    EXPECT_GT(draw_producer(machine), lost_producer + 1'000'000);
    EXPECT_GT(machine.streams->find({}, "s")->segments[0].leader_epoch, lost_epoch);
    EXPECT_GT(machine.cut().time, lost_time + 1'000'000);
  }
}

TEST_F(Adoption, StopsAnIdleOwnerAndLeavesItsJournal) {
  std::vector<Error> failures;
  machine.options.on_failure = [&](const Error& error) { failures.push_back(error); };
  restart();
  write(2);
  const std::unique_ptr<streams::Streams> former = std::move(machine.streams);
  ASSERT_OK(start_in("/new"));
  machine.runtime.run_for(2s);
  ASSERT_EQ(failures.size(), 1);
  EXPECT_THAT(former->close(), FailsWith(ErrorCode::not_owner, "another server has adopted"));
  EXPECT_THAT(*machine.disk.read_file(machine.disk.files("/data/journal/0").front()),
              HasSubstr(written.back().value));
  EXPECT_THAT(former->store().put("lake/x", ""), FailsWith(ErrorCode::not_owner, "adopted"));
}

TEST_F(Adoption, BeginsAboveEveryNumberThatTheFormerOwnerCanUse) {
  ASSERT_OK(checkpoint_on(machine));
  const std::unique_ptr<streams::Streams> former = std::move(machine.streams);
  const auto put = [&](const std::string& number) {
    return former->store().put("objects/0000-" + number + ".journal", "");
  };
  ASSERT_OK(put("0000005500"));
  ASSERT_OK(start_in("/new"));
  EXPECT_THAT(machine.disk.files("/new/journal/0"),
              testing::Each(testing::Ge("/new/journal/0000-0000006000")));
  // It has not noticed yet.
  ASSERT_OK(put("0000005999"));
  EXPECT_THAT(put("0000006000"), FailsWith(ErrorCode::not_owner, "adopted"));
}

TEST_F(Adoption, IsRefusedForADirectoryThatHasOnlyLostItsJournal) {
  ASSERT_OK(machine.stop());
  for (const std::string& path : machine.disk.files("/data/journal/"))
    ASSERT_OK(machine.disk.remove(path));
  ASSERT_OK(machine.disk.remove("/data/journal"));
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, "/data/journal is missing"));
}

TEST_F(Adoption, FencesNobodyIfTheManifestIsDamagedOrMissing) {
  ASSERT_OK(checkpoint_on(machine));
  const std::unique_ptr<streams::Streams> owner = std::move(machine.streams);
  const std::string manifest = machine.disk.files(".manifest").front();
  machine.disk.tamper(manifest, [](Bytes& bytes) { bytes[7] ^= 1; });
  EXPECT_THAT(start_in("/new"), FailsWith(ErrorCode::damaged, manifest));
  ASSERT_OK(machine.disk.remove(manifest));
  EXPECT_THAT(start_in("/new"), FailsWith(ErrorCode::damaged, "no manifest"));
  EXPECT_THAT(machine.disk.files(".claim"), testing::IsEmpty());
}

TEST_F(Adoption, TakesEveryReleasedTier2ButNotFromItsRunningServer) {
  for (const std::string name : {"v1", "v1-groups", "v2", "v2-schemas"}) {
    load_golden_tier2(name);
    Pin released_server = machine.disk.lock("/" + name + "/tier2.lock").value();
    EXPECT_THAT(start_in("/new-" + name), FailsWith(ErrorCode::unavailable, "locked"));
    released_server.reset();
    ASSERT_OK(machine.start());
    ASSERT_OK(machine.vacuum());
    restart();
    const Bytes report = *machine.disk.read_file("/new-" + name + "/adoption.txt");
    EXPECT_THAT(report, HasSubstr("complete_until\tunknown"));
    size_t record_count = 0;
    for (const streams::StreamHandle& stream : machine.streams->list({})) {
      for (int32_t partition = 0; partition < stream->partition_count(); ++partition) {
        const auto events =
            machine.read(stream->name, partition, {{machine.held(stream->name, partition)->first}});
        ASSERT_OK(events);
        record_count += events->size();
      }
    }
    EXPECT_GT(record_count, 0) << name;
  }
}

TEST_F(Adoption, OfAnEarlierWeirsTier2DropsWhatItsCatalogLacks) {
  machine.options.shard_count = 2;
  restart();
  write(2);
  const auto pin = [&] { return streams::pin_restore_point(*machine.streams).value(); };
  const streams::PinnedPoint older = pin();
  ASSERT_OK(machine.create("late", 2));
  for (const int partition : {0, 1}) ASSERT_OK(machine.append("late", partition, batch_of({"x"})));
  const shard::RestorePoint newer = pin().point;
  machine.crash();
  ASSERT_OK(machine.disk.remove(machine.disk.files(".manifest").front()));
  for (const shard::ShardPoint& shard : {older.point.shards[0], newer.shards[1]}) {
    ASSERT_OK(machine.disk.replace_file(
        "/tier2/manifests/000" + std::to_string(shard.shard().value) + ".manifest",
        frame_document({"WMAN", 1}, encode(shard))));
  }
  ASSERT_OK(start_in("/new"));
  EXPECT_EQ(machine.streams->list({}).size(), 1);
  expect_all_written();
}

TEST_F(Adoption, APinnedPointOutlastsMergesAndVacuums) {
  write(30);
  const streams::PinnedPoint pinned = streams::pin_restore_point(*machine.streams).value();
  const std::vector<Event> held = written;
  write(300);
  ASSERT_OK(machine.trim("s", 0, Offset(300)));
  machine.runtime.run_for(20min);
  machine.crash();
  for (const std::string& path : machine.disk.files("/manifests/"))
    ASSERT_OK(machine.disk.remove(path));
  for (const auto& [name, bytes] : pinned.documents)
    ASSERT_OK(machine.disk.replace_file("/tier2/" + name, bytes));
  ASSERT_OK(start_in("/new"));
  EXPECT_TRUE(machine.read("s", 0).value() == held);
}

TEST(Rivals, OfTwoThatStartAtOnceOneWins) {
  for (const bool is_set_up : {false, true}) {
    SharedTier2 tier2(1);
    Machine first(1), slow(2), quick(3);
    tier2.connect(first);
    if (is_set_up) {
      ASSERT_OK(first.start());
    }
    SharedTier2::Link& link = tier2.connect(slow);
    tier2.connect(quick);
    link.on_call = [&](std::string_view call, const auto&) {
      if (call == "put_if") ASSERT_OK(quick.start());
    };
    EXPECT_THAT(slow.start(), FailsWith(ErrorCode::concurrent_change, "at the same moment"));
    ASSERT_OK(quick.create("s"));
    ASSERT_OK(quick.stop());
    link.on_call = nullptr;
    ASSERT_OK(slow.start());
    EXPECT_NE(slow.streams->find({}, "s"), nullptr);
  }
}

TEST(Rivals, ACopyOfADataDirectoryStopsBeforeItOverwritesAnything) {
  SharedTier2 tier2(1);
  Machine original(1), copy(2);
  tier2.connect(original);
  tier2.connect(copy);
  ASSERT_OK(original.start());
  ASSERT_OK(original.create("s"));
  ASSERT_OK(checkpoint_on(original));
  ASSERT_OK(copy.disk.make_directory("/data/journal"));
  for (const char* part : {"/data/identity", "/data/journal/"}) {
    for (const std::string& path : original.disk.files(part))
      ASSERT_OK(copy.disk.replace_file(path, *original.disk.read_file(path)));
  }
  ASSERT_OK(copy.start());
  for (Machine* machine : {&original, &copy}) ASSERT_OK(machine->append("s", 0, batch_of({"x"})));
  ASSERT_OK(checkpoint_on(original));
  EXPECT_THAT(checkpoint_on(copy), FailsWith(ErrorCode::not_owner, "a copy"));
  EXPECT_THAT(tier2.violations, testing::IsEmpty());
}

TEST(RestorePoint, KeepsItsStoredForm) {
  const shard::RestorePoint point{
      2,
      300,
      Timestamp(5),
      1000,
      {{{{ShardId(0), 7}, ShardEpoch(3), journal::Sequence(9), LogicalTime(11)}, {{6, 40}}}}};
  EXPECT_EQ(shard::manifest_name(point), "manifests/0000000002-000000000300.manifest");
  const Bytes stored = shard::frame_manifest(point);
  EXPECT_EQ(stored.substr(0, stored.size() - 4),
            Bytes("WRPT\1\2\xac\2\x0a\xe8\7\1\0\7\3\x09\x0b\1\6\x28", 20));
}

TEST_F(Adoption, KeepsTheStoredFormsOfClaimAndTenure) {
  machine.crash();
  ASSERT_OK(start_in("/new"));
  const Bytes claim = *machine.disk.read_file("/tier2/manifests/0000000001.claim");
  ASSERT_THAT(claim, testing::StartsWith("WCLM\1\1"));
  const Bytes token = claim.substr(6, claim.size() - 10);
  EXPECT_EQ(*machine.disk.read_file("/new/tenure"),
            frame_document({"WTNR", 1}, "\1" + token + encode(draw_producer(machine))));
}

}  // namespace
}  // namespace weir::sim
