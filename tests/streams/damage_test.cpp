#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

class Damage : public MachineTest {
 protected:
  /// What a test writes starts a journal file.
  void SetUp() override {
    MachineTest::SetUp();
    restart();
  }

  /// Flips a bit of the first file under `folder` that holds `text`, and returns its path.
  std::string flip_bit_in(const std::string& text, std::string_view folder) {
    for (const std::string& path : machine.disk.files(folder)) {
      const size_t position = machine.disk.read_file(path)->find(text);
      if (position == std::string::npos) continue;
      machine.disk.tamper(path, [&](Bytes& bytes) { bytes[position] ^= 1; });
      return path;
    }
    ADD_FAILURE() << "no file holds " << text;
    return {};
  }
};

TEST_F(Damage, InTheJournalIsRefusedAndChangesNothing) {
  write(3);
  machine.crash();
  const std::string path = flip_bit_in(written[1].value, "/journal/");
  const Bytes before = *machine.disk.read_file(path);
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, path));
  EXPECT_EQ(*machine.disk.read_file(path), before);

  machine.disk.tamper(
      path, [&](Bytes& bytes) { bytes[bytes.find("0...", bytes.find("0...") + 1)] ^= 1; });
  ASSERT_OK(machine.start());
  expect_all_written();
}

TEST_F(Damage, InTheLastWriteIsRecognisedOnceTheShardHasBeenIdle) {
  write(2);
  idle();
  machine.crash();
  const std::string path = flip_bit_in(written[1].value, "/journal/");
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, path));
}

TEST_F(Damage, InTheVeryLastWriteBeforeACrashIsSetAside) {
  write(2);
  machine.crash();
  flip_bit_in(written[1].value, "/journal/");
  ASSERT_OK(machine.start());
  const auto kept = machine.disk.files(".torn-");
  ASSERT_EQ(kept.size(), 1);
  EXPECT_THAT(*machine.disk.read_file(kept[0]), testing::HasSubstr(written[1].value.substr(1)));
  written.pop_back();
  expect_all_written();
}

TEST_F(Damage, InHistoryIsNeverServedAndSparesTheRest) {
  write(40);
  ASSERT_OK(machine.stop());
  const std::string path = flip_bit_in(written[20].value, "/objects/");
  ASSERT_OK(machine.start());
  EXPECT_EQ(events_in(*machine.fetch("s", 0)).size(), 20);
  EXPECT_THAT(machine.fetch("s", 0, {{Offset(20)}}), FailsWith(ErrorCode::damaged, path));
  EXPECT_EQ(machine.read("s", 0, {{Offset(21)}})->size(), 19);
}

TEST_F(Damage, AnywhereGivesTheRightRecordsOrAnErrorThatNamesTheFile) {
  write(100);
  ASSERT_OK(machine.stop());
  int noticed = 0;
  for (const std::string& path : machine.disk.files()) {
    const Bytes intact = *machine.disk.read_file(path);
    for (size_t position = 0; position < intact.size(); position += machine.random.between(1, 24)) {
      if (intact[position] == 0 && intact.size() >= sector_bytes) continue;
      machine.disk.tamper(path,
                          [&](Bytes& bytes) { bytes[position] ^= 1 << machine.random.below(8); });
      const auto events = machine.start().and_then([&] { return machine.read("s", 0); });
      if (events) {
        ASSERT_TRUE(*events == written) << path << " at " << position;
      } else {
        ASSERT_THAT(events, FailsWith(ErrorCode::damaged, path)) << position;
        ++noticed;
      }
      machine.crash();
      machine.disk.tamper(path, [&](Bytes& bytes) { bytes = intact; });
    }
  }
  EXPECT_GT(noticed, 500);
}

TEST_F(Damage, OfAMissingFileIsNamedAndNothingIsOverwritten) {
  write(20);
  ASSERT_OK(machine.stop());
  for (const std::string& path : machine.disk.files()) {
    if (path.ends_with("/reserve")) continue;
    const Bytes contents = *machine.disk.read_file(path);
    ASSERT_OK(machine.disk.remove(path));
    const auto events = machine.start().and_then([&] { return machine.read("s", 0); });
    ASSERT_FALSE(events.has_value()) << path;
    // Nothing says what the latest manifest was called.
    const std::string named = path.ends_with(".manifest") ? "/data/tier2/manifests" : path;
    EXPECT_THAT(events.error().message, testing::HasSubstr(named));
    machine.crash();
    ASSERT_OK(machine.disk.replace_file(path, contents));
  }
  ASSERT_OK(machine.start());
  expect_all_written();
}

TEST_F(Damage, OfAMissingJournalFileIsNamed) {
  machine.disk.should_fail = [](auto, const std::string& path) { return path.contains("/tier2"); };
  write(30);
  machine.crash();
  machine.disk.should_fail = nullptr;
  const std::string path = machine.disk.files("/journal/").at(1);
  ASSERT_OK(machine.disk.remove(path));
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, path));
}

TEST_F(Damage, OfALostOrEmptiedNewestJournalFileIsNotTakenForTheEnd) {
  write(1);
  machine.crash();
  const std::string path = machine.disk.files("/journal/0").back();
  machine.disk.tamper(path, [](Bytes& bytes) { bytes.clear(); });
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, path));
  ASSERT_OK(machine.disk.remove(path));
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, path));
}

TEST_F(Damage, OfATier2ThatWasSetBackIsRefused) {
  write(1);
  restart();
  const std::string manifest = machine.disk.files(".manifest").front();
  const Bytes old_manifest = *machine.disk.read_file(manifest);
  write(1);
  ASSERT_OK(machine.stop());
  ASSERT_OK(machine.disk.remove(machine.disk.files(".manifest").front()));
  ASSERT_OK(machine.disk.replace_file(manifest, old_manifest));
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, "the latest manifest is missing"));
  ASSERT_OK(machine.disk.remove(machine.disk.files("/objects/").back()));
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, "tier 2 is older"));
}

TEST_F(Damage, OfACatalogThatWasSetBackCostsOtherShardsNothing) {
  machine.options.shard_count = 2;
  restart();
  // Takes the turn of the catalog's shard.
  ASSERT_OK(machine.create("filler"));
  restart();
  const std::string path = machine.disk.files("/journal/0000").back();
  const Bytes before = *machine.disk.read_file(path);
  ASSERT_EQ(machine.create("new").value()->segments.front().shard, ShardId(1));
  ASSERT_OK(machine.append("new", 0, batch_of({"kept"})));
  machine.crash();

  const Bytes after = *machine.disk.read_file(path);
  ASSERT_OK(machine.disk.replace_file(path, before));
  EXPECT_THAT(machine.start(), FailsWith(ErrorCode::damaged, "journal/0000-*"));
  ASSERT_OK(machine.disk.replace_file(path, after));
  ASSERT_OK(machine.start());
  EXPECT_EQ(machine.read("new", 0)->size(), 1);
}

TEST_F(Damage, InACheckpointIsOutgrownByARunningServer) {
  write(20);
  idle();
  flip_bit_in("WCKP", "/checkpoints/");
  write(200);
  restart();
  expect_all_written();
}

TEST_F(Damage, IsNotSeenInStaleRecordsAfterTheEnd) {
  write(2);
  machine.crash();
  machine.disk.tamper(machine.disk.files("/journal/").front(), [](Bytes& bytes) {
    bytes.resize(round_up(bytes.find_last_not_of('\0'), sector_bytes));
    bytes += bytes.substr(sector_bytes);
  });
  ASSERT_OK(machine.start());
  expect_all_written();
}

}  // namespace
}  // namespace weir::sim
