#include <algorithm>

#include "streams/machine_test.hpp"

namespace weir::sim {
namespace {

using streams::Slice;
using streams::TimedOffset;

class Reading : public MachineTest {
 protected:
  streams::PartitionRef partition() {
    return {machine.streams->find({}, "s").get(), PartitionId(0)};
  }

  std::vector<Slice> slices(streams::Cut cut, streams::Selection selection, size_t bytes) {
    return machine.runtime
        .await<Result<std::vector<Slice>>>([&](auto done) {
          machine.streams->slice({}, *partition().stream, cut, selection, bytes, std::move(done));
        })
        .value();
  }

  std::optional<TimedOffset> find_timestamp(std::optional<Timestamp> least) {
    return machine.runtime
        .await<Result<std::optional<TimedOffset>>>([&](auto done) {
          machine.streams->find_timestamp({}, partition(), least, std::move(done));
        })
        .value();
  }

  Status trim(Offset start) {
    return machine.runtime.await<Status>(
        [&](auto done) { machine.streams->trim({}, partition(), start, std::move(done)); });
  }
};

TEST_F(Reading, AnySelectionAtAnyCutMatchesAPlainList) {
  std::vector<std::pair<streams::Cut, size_t>> cuts;
  for (int round = 0; round < 23; ++round) {
    write(50, 8);
    cuts.emplace_back(machine.cut(), written.size());
  }
  machine.crash();
  ASSERT_OK(machine.start());

  Random& random = machine.random;
  for (int round = 0; round < 60; ++round) {
    const auto [cut, visible_count] = random.pick(cuts);
    const Offset first(random.below(written.size()));
    const Timestamp least(random.below(50'000));
    const streams::Selection selection{{first, first + random.below(1200)},
                                       {least, least + random.below(round % 2 ? 500 : 200'000)}};
    std::vector<Event> expected;
    std::copy_if(written.begin(), written.begin() + visible_count, std::back_inserter(expected),
                 [&](const Event& event) {
                   return event.offset >= first && event.offset < selection.offsets.end &&
                          selection.timestamps.overlaps({event.timestamp, event.timestamp});
                 });
    ASSERT_TRUE(machine.read("s", 0, selection, cut).value() == expected) << round;

    std::vector<Event> sliced;
    for (const Slice& slice : slices(cut, selection, 4 * kib)) {
      EXPECT_LT(slice.bytes, 8 * kib);
      const std::vector<Event> events = machine.read("s", 0, {slice.offsets}).value();
      sliced.insert(sliced.end(), events.begin(), events.end());
    }
    ASSERT_TRUE(sliced == expected) << round;
  }
}

TEST_F(Reading, FindsOffsetsByTimestampsThatAreOutOfOrder) {
  EXPECT_FALSE(find_timestamp(std::nullopt).has_value());
  write(200, 8);
  for (Timestamp least; least < Timestamp(100'000); least = least + 3'333) {
    const auto expected =
        std::ranges::find_if(written, [&](auto& event) { return event.timestamp >= least; });
    const auto found = find_timestamp(least);
    ASSERT_EQ(found.has_value(), expected != written.end());
    ASSERT_TRUE(!found || found->offset == expected->offset) << least.value;
  }
  EXPECT_EQ(find_timestamp(std::nullopt)->offset,
            std::ranges::max_element(written, {}, &Event::timestamp)->offset);
  EXPECT_FALSE(find_timestamp(Timestamp(100'000)).has_value());
}

TEST_F(Reading, ReturnsOneBatchWhateverTheLimitAndNoMoreThanFits) {
  write(10);
  const size_t batch_bytes = machine.fetch("s", 0, {}, {.max_bytes = 1})->bytes;
  EXPECT_GT(batch_bytes, 100);
  EXPECT_EQ(machine.fetch("s", 0, {}, {.max_bytes = 4 * batch_bytes - 1})->batches.size(), 3);
}

TEST_F(Reading, OutsideThePartitionIsAnError) {
  write(100);
  EXPECT_THAT(machine.fetch("s", 0, {{Offset(101)}}),
              FailsWith(ErrorCode::offset_out_of_range, "101"));
  EXPECT_THAT(machine.fetch("s", 1), FailsWith(ErrorCode::unknown_partition, "no partition 1"));
  EXPECT_THAT(trim(Offset(101)), FailsWith(ErrorCode::offset_out_of_range, "101"));
  ASSERT_OK(trim(Offset(40)));
  machine.crash();
  ASSERT_OK(machine.start());
  EXPECT_THAT(machine.fetch("s", 0, {{Offset(39)}}),
              FailsWith(ErrorCode::offset_out_of_range, "40"));
  EXPECT_EQ(machine.read("s", 0, {{Offset(40)}})->size(), 60);
  EXPECT_EQ(find_timestamp(Timestamp(0))->offset, Offset(40));
}

TEST_F(Reading, WaitsForMemoryWithoutHoldingAny) {
  int served = 0;
  {
    const Reservation pressure = machine.memory.overdraw(machine.memory.capacity_bytes());
    for (int round = 0; round < 60; ++round) {
      write(4);
      machine.streams->read({}, {{partition(), {{written.back().offset}}}}, {},
                            [&, expected = written.back()](const auto& results) {
                              served += events_in(*results.front()).front() == expected;
                            });
    }
    idle();
    EXPECT_EQ(served, 0);
  }
  idle();
  EXPECT_EQ(served, 60);
}

TEST_F(Reading, AWatchFiresOnceItsOffsetIsDurable) {
  int fired = 0;
  const auto watch = [&](int64_t offset) {
    return machine.streams->watch({}, {{partition(), Offset(offset)}}, [&] { ++fired; });
  };
  const Pin second = watch(1);
  std::ignore = watch(0);
  write(1);
  EXPECT_EQ(fired, 0);
  write(2);
  EXPECT_EQ(fired, 1);

  const Pin past = watch(0);
  const Pin never = watch(3);
  idle();
  EXPECT_EQ(fired, 2);
  ASSERT_OK(machine.remove("s"));
  EXPECT_EQ(fired, 3);
}

// One writer alternates between two shards, each write after the last was acknowledged, while
// another keeps both journals busy. Whenever a cut is taken, it must hold a prefix of the first's.
TEST(Cut, HoldsEverythingAcknowledgedAndNoEffectWithoutItsCause) {
  Machine machine;
  machine.options.shard_count = 2;
  ASSERT_OK(machine.start());
  const streams::StreamHandle stream = *machine.create("s", 2);
  const Bytes chained = batch_of({"chained"});
  const Bytes noise = batch_of({"noise"});
  const auto append = [&](int partition, const Bytes& batch, auto then) {
    machine.streams->append({}, {{{stream.get(), PartitionId(partition)}, batch}}, then);
  };
  int acknowledged = 0;
  std::function<void()> next = [&] {
    append(acknowledged % 2, chained, [&](const auto&) {
      if (++acknowledged < 100) next();
    });
  };
  next();
  std::vector<std::pair<int, streams::Cut>> cuts;
  while (acknowledged < 100) {
    if (machine.random.one_in(8)) append(machine.random.below(2), noise, [](const auto&) {});
    if (machine.random.one_in(30)) {
      machine.streams->cut([&, least = acknowledged](auto cut) { cuts.emplace_back(least, *cut); });
    }
    machine.runtime.step();
  }
  ASSERT_GT(cuts.size(), 20);
  for (const auto& [least, cut] : std::vector(cuts)) {
    const auto even = std::ranges::count(*machine.read("s", 0, {}, cut), "chained", &Event::value);
    const auto odd = std::ranges::count(*machine.read("s", 1, {}, cut), "chained", &Event::value);
    EXPECT_THAT(even - odd, testing::AnyOf(0, 1));
    EXPECT_THAT(even + odd - least, testing::AnyOf(0, 1));
  }
}

}  // namespace
}  // namespace weir::sim
