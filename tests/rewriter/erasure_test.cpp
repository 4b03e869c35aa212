#include <fmt/format.h>
#include <zstd.h>

#include <set>

#include "sim/seeds.hpp"
#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

using namespace std::chrono_literals;

/// Packs are read with zstd alone, as anybody who searched the disk would read them.
Bytes plain_contents(SimulatedDisk& disk, const std::string& path) {
  Bytes stored = disk.read_file(path).value();
  if (!path.ends_with(".zstd.pack")) return stored;
  Bytes plain(1 * mib, '\0');
  plain.resize(ZSTD_decompress(plain.data(), plain.size(), stored.data(), stored.size()));
  return plain;
}

bool is_on_disk(SimulatedDisk& disk, std::string_view text) {
  return std::ranges::any_of(disk.files("/data"), [&](const std::string& path) {
    return plain_contents(disk, path).contains(text);
  });
}

Status erase_from(Machine& machine, std::vector<streams::OffsetRange> offsets) {
  Pin interest;
  return machine.runtime.await<Status>([&](auto done) {
    interest = machine.streams->erase({}, machine.streams->find({}, "s"),
                                      {{PartitionId(0), std::move(offsets)}}, std::move(done));
  });
}

Status vacuum_fully(Machine& machine) {
  Pin interest;
  return machine.runtime.await<Status>([&](auto done) {
    interest = machine.streams->vacuum({}, nullptr, std::move(done), streams::Vacuum::full);
  });
}

class ErasureTest : public MachineTest {
 protected:
  std::vector<streams::Revision> revisions() {
    const streams::StreamHandle stream = machine.streams->find({}, "s");
    return machine.runtime
        .await<Result<std::vector<std::vector<streams::Revision>>>>(
            [&](auto done) { machine.streams->revisions({}, *stream, std::move(done)); })
        .value()
        .front();
  }
};

TEST_F(ErasureTest, TheOtherRecordsKeepTheirOffsetsAndNoByteIsLeft) {
  write(300, 500);
  ASSERT_OK(machine.append("s", 0, batch_of({"before", "secret", "after"})));
  ASSERT_OK(vacuum_fully(machine));
  ASSERT_OK(machine.append("s", 0, batch_of({"secret"})));
  ASSERT_OK(erase_from(machine, {{Offset(301), Offset(302)}, {Offset(303), Offset(304)}}));
  written.push_back({Offset(300), Timestamp(0), "before"});
  written.push_back({Offset(302), Timestamp(0), "after"});
  expect_all_written();
  EXPECT_EQ(machine.fetch("s", 0, {{Offset(303)}})->batches.size(), 1);

  EXPECT_TRUE(is_on_disk(machine.disk, "secret"));
  ASSERT_OK(vacuum_fully(machine));
  EXPECT_FALSE(is_on_disk(machine.disk, "secret"));
  EXPECT_TRUE(is_on_disk(machine.disk, "before"));
  restart();
  expect_all_written();
}

TEST_F(ErasureTest, AFullVacuumTakesWhatNoQueryCanName) {
  const streams::PartitionKey key{machine.streams->find({}, "s")->id, PartitionId(0)};
  ASSERT_OK(machine.append("s", 0, batch_of({"trimmed", "kept"})));
  for (const int64_t id : {1, 2, 3}) {
    const record::Producer producer{ProducerId(id), ProducerEpoch(0), 0};
    ASSERT_OK(machine.append("s", 0, keyed_batch({{"k", fmt::format("of {}", id)}}, producer)));
  }
  ASSERT_OK(machine.end_transaction({ProducerId(2), ProducerEpoch(0), true}, {key}));
  ASSERT_OK(machine.end_transaction({ProducerId(1), ProducerEpoch(0), false}, {key}));
  ASSERT_OK(machine.trim("s", 0, Offset(1)));
  ASSERT_OK(machine.disk.replace_file("/data/journal/0000-0000000000.journal.torn-1-2", "torn"));
  ASSERT_OK(machine.disk.replace_file("/data/tier2/objects/0000000099.zstd.pack.draft", "half"));
  ASSERT_OK(vacuum_fully(machine));
  for (const char* gone : {"trimmed", "of 1", "torn", "half"})
    EXPECT_FALSE(is_on_disk(machine.disk, gone)) << gone;

  ASSERT_OK(machine.end_transaction({ProducerId(3), ProducerEpoch(0), true}, {key}));
  const auto events = machine.read("s", 0, {}, machine.cut(), streams::Isolation::committed);
  ASSERT_OK(events);
  using testing::Field;
  EXPECT_THAT(*events,
              testing::ElementsAre(Field(&Event::value, "kept"), Field(&Event::value, "of 2"),
                                   Field(&Event::value, "of 3")));
  EXPECT_THAT(revisions(), testing::IsEmpty());
}

TEST_F(ErasureTest, RevisionsCoverEveryRemovalAcrossARestart) {
  write(100);
  std::vector<LogicalTime> before;
  for (int64_t offset = 0; offset < 100; offset += 5) {
    before.push_back(machine.cut().time);
    ASSERT_OK(erase_from(machine, {{Offset(offset), Offset(offset + 1)}}));
  }
  const LogicalTime after = machine.cut().time;
  ASSERT_OK(vacuum_fully(machine));
  restart();
  const std::vector<streams::Revision> listed = revisions();
  EXPECT_LT(listed.size(), before.size());
  EXPECT_LE(listed.back().time, after);
  EXPECT_EQ(listed.back().offsets, (streams::OffsetRange{Offset(95), Offset(96)}));
  for (int64_t index = 0; index < 20; ++index) {
    EXPECT_TRUE(std::ranges::any_of(listed, [&](const streams::Revision& revision) {
      return revision.time > before[index] &&
             revision.offsets.overlaps({Offset(5 * index), Offset(5 * index + 1)});
    })) << index;
  }
}

/// Cuts the power somewhere in an erasure and the full vacuum after it.
void erase_through_power_loss(uint64_t seed, size_t& erased_count) {
  Machine machine(seed);
  Random& random = machine.random;
  ASSERT_OK(machine.start());
  ASSERT_OK(machine.create("s"));
  std::vector<streams::OffsetRange> doomed;
  std::vector<Event> all;
  std::vector<Event> others;
  for (size_t count = random.between(1, 80); count > 0; --count) {
    std::vector<std::string> values(random.between(1, 3));
    for (std::string& value : values) {
      const Offset offset(std::ssize(all));
      const bool is_secret = offset == Offset(0) || random.one_in(4);
      value = fmt::format("{} {:{}}", is_secret ? "secret" : "public", offset.value,
                          random.between(1, 900));
      all.push_back({offset, Timestamp(0), value});
      if (is_secret) doomed.push_back({offset, offset + 1});
      if (!is_secret) others.push_back(all.back());
    }
    ASSERT_OK(machine.append("s", 0, batch_of(values)));
    if (random.one_in(30)) ASSERT_OK(vacuum_fully(machine));
  }

  machine.disk.halt_after(random.below(120));
  bool is_erased = false;
  Pin vacuuming;
  const Pin erasing = machine.streams->erase(
      {}, machine.streams->find({}, "s"), {{PartitionId(0), doomed}}, [&](const Status& status) {
        is_erased = status.has_value();
        vacuuming =
            machine.streams->vacuum({}, nullptr, [](const Status&) {}, streams::Vacuum::full);
      });
  machine.runtime.run_for(2s);
  machine.crash();
  machine.disk.resume();
  machine.disk.lose_power();
  ASSERT_OK(machine.start());
  const auto found = machine.read("s", 0);
  ASSERT_OK(found);
  EXPECT_TRUE(*found == others || (!is_erased && *found == all));
  erased_count += is_erased ? 1 : 0;

  ASSERT_OK(erase_from(machine, doomed));
  ASSERT_OK(vacuum_fully(machine));
  EXPECT_TRUE(machine.read("s", 0).value() == others);
  machine.crash();
  machine.disk.lose_power();
  EXPECT_FALSE(is_on_disk(machine.disk, "secret"));
}

TEST(ErasureFaults, APartitionChangesAtOnceAndAnotherVacuumFinishesTheWork) {
  const auto [first, count] = seeds(100);
  size_t erased_count = 0;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    erase_through_power_loss(seed, erased_count);
  }
  EXPECT_GE(erased_count, count / 4);
}

}  // namespace
}  // namespace weir::sim
