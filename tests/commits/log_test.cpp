#include "commits/site.hpp"
#include "record/outbox_producer.hpp"
#include "streams/machine_test.hpp"
#include "streams/outbox.hpp"
#include "streams/published.hpp"

namespace weir::commits {
namespace {

using sim::FailsWith;
using streams::InternalStream;
using namespace std::chrono_literals;

constexpr state::SpaceId rows(7);

Commit put(unsigned lane, std::string key, std::optional<Bytes> value) {
  return {.changes = {{{{rows, state::LaneId(lane)}, std::move(key)}, std::move(value)}}};
}

Commit emit(std::string value, Where where = {"s", 0}) {
  return {.events = {{std::move(where), {std::move(value)}}}};
}

/// A running site with two shards, and a stream "s" with a partition on each.
class LogTest : public testing::Test {
 protected:
  void SetUp() override {
    machine.options.shard_count = 2;
    ASSERT_OK(site.start());
    ASSERT_OK(machine.create("s", 2));
  }

  void commit(const Commit& commit) {
    ASSERT_OK(site.commit_and_wait(commit));
    expected.apply(commit);
  }

  void expect_contents() {
    const Result<Contents> found = site.read();
    ASSERT_OK(found);
    EXPECT_TRUE(found->keys == expected.keys);
    EXPECT_TRUE(found->events == expected.events);
  }

  void crash_and_expect_contents() {
    site.crash();
    machine.disk.lose_power();
    ASSERT_OK(site.start());
    expect_contents();
  }

  void remove_stream(streams::Removal removal) {
    ASSERT_OK(machine.runtime.await<Status>([&](auto done) {
      machine.streams->remove({}, machine.streams->find({}, "s")->id, removal, std::move(done));
    }));
  }

  /// Commits until one is refused.
  Error fill_disk() {
    machine.disk.capacity_bytes = machine.disk.used_bytes();
    for (int index = 0;; ++index) {
      const Commit next = put(0, std::to_string(index), Bytes(1000, 'x'));
      const Result<state::Version> version = site.commit(next);
      if (!version) return version.error();
      EXPECT_TRUE(site.log->await(*version, {}));
      expected.apply(next);
    }
  }

  Site site;
  sim::Machine& machine = site.machine;
  Contents expected;
};

TEST_F(LogTest, CommitsThatComeDuringAWriteShareTheNext) {
  const state::Version first = site.commit(put(0, "a", "1")).value();
  const state::Version second = site.commit(put(3, "b", "2")).value();
  EXPECT_GT(second, first);
  EXPECT_EQ(site.commit(put(9, "c", "3")).value(), second);
  EXPECT_LT(site.store->snapshot().version, first);
  ASSERT_OK(site.log->await(second, {}));
  EXPECT_EQ(site.store->snapshot().version, second);
  EXPECT_EQ(site.commit({}).value(), second);
}

TEST_F(LogTest, AServerWithoutTablesStoresNothing) {
  ASSERT_OK(site.log->checkpoint({}));
  ASSERT_OK(site.log->scrub({}));
  EXPECT_EQ(site.bytes_in(InternalStream::commits) + site.bytes_in(InternalStream::checkpoints), 0);
}

TEST_F(LogTest, ACommitMayBeLargerThanABatchAndAJournalFile) {
  Commit large = put(1, "large", Bytes(100 * kib, 'l'));
  for (int index = 0; index < 3000; ++index)
    large.changes.merge(put(index % 16, std::to_string(index), Bytes(40, 'v')).changes);
  for (int index = 0; index < 40; ++index)
    large.events.push_back({{"s", index % 2}, {std::to_string(index) + Bytes(3000, 'e')}});
  commit(large);
  crash_and_expect_contents();
  ASSERT_OK(site.log->checkpoint({}));
  EXPECT_EQ(site.bytes_in(InternalStream::commits), 0);
  crash_and_expect_contents();
}

TEST_F(LogTest, EndlessUpdatesKeepTheLogAndTheCheckpointsSmall) {
  uint64_t most_bytes = 0;
  for (int index = 0; index < 1500; ++index) {
    commit(put(index % 3, std::to_string(index % 100), Bytes(200, 'a' + index % 26)));
    if (index % 10 != 0) continue;
    most_bytes = std::max(most_bytes, site.bytes_in(InternalStream::commits) +
                                          site.bytes_in(InternalStream::checkpoints));
  }
  EXPECT_LT(most_bytes, 3 * 300 * 200);
  crash_and_expect_contents();
}

TEST_F(LogTest, ACheckpointStoresOnlyWhatHasChanged) {
  Commit load;
  for (int index = 0; index < 1000; ++index)
    load.changes.merge(put(2, std::to_string(index), Bytes(100, 'v')).changes);
  commit(load);
  ASSERT_OK(site.log->checkpoint({}));
  const uint64_t before = machine.disk.written_bytes();
  commit(put(2, "5", "changed"));
  commit(put(2, "6", std::nullopt));
  ASSERT_OK(site.log->checkpoint({}));
  EXPECT_LT(machine.disk.written_bytes() - before, 60 * kib);
  crash_and_expect_contents();
}

TEST_F(LogTest, ADroppedSpaceLeavesTheCheckpointsWithItsCounter) {
  site.store->update_counter(rows, [](auto) { return 41; });
  commit(put(4, "k", Bytes(50 * kib, 'v')));
  ASSERT_OK(site.log->checkpoint({}));
  crash_and_expect_contents();
  EXPECT_EQ(site.store->counter(rows), 41);
  commit({.dropped = {rows}});
  machine.runtime.run_for(2 * machine.options.rewrite_interval);
  EXPECT_LT(site.bytes_in(InternalStream::checkpoints), 2 * kib);
  crash_and_expect_contents();
  EXPECT_EQ(site.store->counter(rows), std::nullopt);
}

TEST_F(LogTest, AScrubLeavesNoOutdatedValue) {
  commit(put(1, "kept", Bytes(9000, 'k')));
  commit(put(1, "a", "secret-in-a-checkpoint"));
  ASSERT_OK(site.log->checkpoint({}));
  commit(put(1, "a", "secret-in-the-log"));
  commit(put(1, "a", std::nullopt));
  ASSERT_OK(site.log->scrub({}));
  EXPECT_EQ(site.bytes_in(InternalStream::commits), 0);
  const auto chains = machine.streams->find(InternalStream::checkpoints);
  const auto fetched = machine.runtime.await<std::vector<Result<streams::Fetched>>>([&](auto done) {
    machine.streams->read({}, {{{chains.get(), PartitionId(1)}}}, {machine.cut()}, std::move(done));
  });
  ASSERT_THAT(fetched.front()->batches, testing::Not(testing::IsEmpty()));
  for (const streams::StoredBatch& stored : fetched.front()->batches)
    EXPECT_FALSE(stored.bytes.contains("secret"));
  expect_contents();
}

TEST_F(LogTest, AFullDiskRefusesCommitsUntilThereIsRoom) {
  const Error refusal = fill_disk();
  EXPECT_EQ(refusal.code, ErrorCode::disk_full);
  EXPECT_THAT(refusal.message, testing::HasSubstr("the disk is full"));
  expect_contents();
  machine.disk.capacity_bytes = UINT64_MAX;
  machine.runtime.run_for(1s);
  commit(put(0, "after", "room"));
  crash_and_expect_contents();
}

TEST_F(LogTest, ACommitThatOutgrowsAFullDiskIsHiddenUntilThereIsRoomForAllOfIt) {
  int stalls = 0;
  for (size_t room_bytes = 0; room_bytes < 900 * kib; room_bytes += 60 * kib) {
    Commit large = put(0, "k", std::to_string(room_bytes));
    for (int index = 0; index < 100; ++index)
      large.events.push_back({{"s", index % 2}, {std::to_string(index) + Bytes(2000, 'e')}});
    machine.disk.capacity_bytes = machine.disk.used_bytes() + room_bytes;
    const state::Version version = site.commit(large).value();
    if (const Status waited = site.log->await(version, {}); !waited) {
      ++stalls;
      EXPECT_THAT(waited, FailsWith(ErrorCode::outcome_unknown, "the disk is full"));
      const View view = site.log->view({}).value();
      EXPECT_TRUE(view.snapshot.version == version || site.read(view).value() == expected);
    }
    machine.disk.capacity_bytes = UINT64_MAX;
    machine.runtime.run_for(3s);
    ASSERT_OK(site.log->await(version, {}));
    expected.apply(large);
  }
  EXPECT_GE(stalls, 3);
  crash_and_expect_contents();
}

TEST_F(LogTest, ASmallBatchOfTheOutboxDoesNotPassALargeOneThatIsRefused) {
  ASSERT_OK(machine.append("s", 0, sim::batch_of({"opens a file, which has room for more"})));
  machine.disk.capacity_bytes = machine.disk.used_bytes();
  const streams::StreamHandle stream = machine.streams->find({}, "s");
  const Bytes large = sim::batch_of({Bytes(200 * kib, 'l')}, {}, record::outbox_at(0));
  const Bytes small = sim::batch_of({"s"}, {}, record::outbox_at(1));
  const auto outcomes =
      machine.runtime.await<std::vector<Result<streams::Appended>>>([&](auto done) {
        streams::append_as_server(*machine.streams,
                                  {{.to = {stream.get()}, .batch = large, .is_from_outbox = true},
                                   {.to = {stream.get()}, .batch = small, .is_from_outbox = true}},
                                  streams::DiskReserve::shared, std::move(done));
      });
  EXPECT_THAT(outcomes, testing::Each(FailsWith(ErrorCode::disk_full, "")));
}

TEST_F(LogTest, AStartOnAFullDiskDeliversOnceThereIsRoom) {
  Commit large = put(0, "k", "v");
  for (int index = 0; index < 200; ++index)
    large.events.push_back({{"s", index % 2}, {std::to_string(index) + Bytes(2000, 'e')}});
  const state::Version version = site.commit(large).value();
  while (machine.held("s")->end == Offset()) machine.runtime.step();
  machine.disk.capacity_bytes = machine.disk.used_bytes();
  ASSERT_FALSE(site.log->await(version, {}));
  expected.apply(large);
  site.crash();
  ASSERT_OK(site.start());
  EXPECT_TRUE(site.read()->keys == expected.keys);
  EXPECT_FALSE(site.read()->events == expected.events);
  EXPECT_THAT(site.commit(put(0, "a", "1")), FailsWith(ErrorCode::disk_full, ""));
  EXPECT_FALSE(site.log->checkpoint({}));
  machine.disk.capacity_bytes = UINT64_MAX;
  machine.runtime.run_for(3s);
  commit(emit("later"));
  expect_contents();
}

TEST_F(LogTest, AFailedWriteHasAnUnknownOutcomeAndEndsAllCommits) {
  commit(put(0, "a", "1"));
  machine.disk.should_fail = [](std::string_view action, auto) { return action == "write"; };
  EXPECT_THAT(site.commit_and_wait(put(0, "a", "2")), FailsWith(ErrorCode::outcome_unknown, ""));
  EXPECT_THAT(site.commit(put(0, "b", "3")), FailsWith(ErrorCode::unavailable, "journal"));
  EXPECT_LT(site.store->snapshot().version, site.log->latest());
}

TEST_F(LogTest, AWaitCanBeGivenUp) {
  const state::Version never = site.log->latest() + 1;
  EXPECT_THAT(site.log->await(never, [] { return true; }),
              FailsWith(ErrorCode::outcome_unknown, "cancelled"));
}

TEST_F(LogTest, StoppingFinishesWhatIsQueuedAndRefusesMore) {
  for (const Commit& next : {put(0, "a", "1"), emit("e")}) {
    ASSERT_OK(site.commit(next));
    expected.apply(next);
  }
  site.log->stop();
  EXPECT_THAT(site.commit(put(0, "b", "2")), FailsWith(ErrorCode::unavailable, "stopping"));
  crash_and_expect_contents();
}

TEST_F(LogTest, ACommitFailsIfAnotherHasEmittedToAStreamThatItRead) {
  const std::array read{machine.streams->find({}, "s")->id};
  const state::Version before = site.store->snapshot().version;
  commit(emit("e"));
  EXPECT_THAT(site.commit(put(0, "a", "1"), {before, read}),
              FailsWith(ErrorCode::concurrent_change, ""));
  expect_contents();
  ASSERT_OK(site.commit(put(0, "a", "1"), {site.store->snapshot().version, read}));
}

TEST_F(LogTest, EventsThatCouldNeverBeDeliveredAreRefused) {
  EXPECT_THAT(site.commit(emit("e", {"s", 2})), FailsWith(ErrorCode::unknown_partition, ""));
}

TEST_F(LogTest, OnlyTheOutboxEmits) {
  commit(emit("emitted"));
  EXPECT_THAT(machine.append("s", 0, sim::batch_of({"x"}, {}, record::outbox_at(9))),
              FailsWith(ErrorCode::invalid_batch, "the server's own"));
  ASSERT_OK(machine.append("s", 0, sim::batch_of({"produced"})));
  const streams::Fetched fetched = machine.fetch("s", 0).value();
  ASSERT_EQ(fetched.batches.size(), 2);
  EXPECT_TRUE(is_emitted(record::Batch(fetched.batches[0].bytes)));
  EXPECT_FALSE(is_emitted(record::Batch(fetched.batches[1].bytes)));
}

TEST_F(LogTest, EventsThatWereTrimmedLongAgoAreNotDeliveredAgain) {
  commit(emit("once"));
  machine.runtime.run_for(48h);
  ASSERT_OK(machine.append("s", 0, sim::batch_of({"x"})));
  ASSERT_OK(machine.trim("s", 0, Offset(2)));
  ASSERT_OK(machine.vacuum());
  ASSERT_OK(site.stop());
  machine.options.shard_count = 3;
  ASSERT_OK(site.start());
  EXPECT_EQ(machine.held("s")->end, Offset(2));
}

TEST_F(LogTest, AStreamThatWasDroppedMeanwhileHasItsEventsWhenItIsRestored) {
  const streams::StreamHandle stream = machine.streams->find({}, "s");
  remove_stream(streams::Removal::restorable);
  const auto version = site.log->commit({}, {{stream, PartitionId(1), sim::batch_of({"late"})}});
  ASSERT_OK(site.log->await(version.value(), {}));
  ASSERT_OK(machine.runtime.await<Result<streams::StreamHandle>>(
      [&](auto done) { machine.streams->restore({}, "s", std::move(done)); }));
  expected.apply(emit("late", {"s", 1}));
  crash_and_expect_contents();
}

TEST_F(LogTest, AStreamThatIsPurgedMeanwhileHoldsNothingUp) {
  for (int steps = 0; steps < 30; ++steps) {
    ASSERT_OK(site.commit(emit("lost")));
    for (int step = 0; step < steps; ++step) machine.runtime.step();
    remove_stream(streams::Removal::purge);
    ASSERT_OK(machine.create("s", 2));
    commit(put(0, "a", std::to_string(steps)));
  }
  crash_and_expect_contents();
}

TEST_F(LogTest, APublishedStreamTakesOnlyTheOutboxsEvents) {
  const auto published = machine.runtime.await<Result<streams::StreamHandle>>([&](auto done) {
    streams::create_published(*machine.streams, {}, "p", 1, {}, nullptr, std::move(done));
  });
  ASSERT_OK(published);
  const auto is_refused = FailsWith(ErrorCode::invalid_argument, "publishes a table");
  EXPECT_THAT(machine.append("p", 0, sim::keyed_batch({{"k", "v"}})), is_refused);
  EXPECT_THAT(machine.trim("p", 0, Offset(0)), is_refused);
  EXPECT_THAT(machine.remove("p"), is_refused);
  const auto configured = machine.runtime.await<Status>(
      [&](auto done) { machine.streams->configure({}, (*published)->id, {}, std::move(done)); });
  EXPECT_THAT(configured, is_refused);
  EXPECT_THAT(machine.create("q", 1, {{"weir.published", "true"}}),
              FailsWith(ErrorCode::invalid_config, "only the server"));
  commit(emit("old", {"p", 0}));
  commit(emit("new", {"p", 0}));
  ASSERT_OK(machine.vacuum());
  expected.events[{"p", 0}] = {"new"};
  crash_and_expect_contents();
}

TEST_F(LogTest, TablesShareTheirNamesWithStreamsAndViews) {
  using Kind = streams::Object::Kind;
  const auto define = [&](Kind kind, std::string name) {
    return machine.runtime.await<Status>(
        [&](auto done) { machine.streams->define({}, {kind, name}, true, std::move(done)); });
  };
  ASSERT_OK(define(Kind::table, "t"));
  ASSERT_OK(define(Kind::view, "v"));
  crash_and_expect_contents();
  EXPECT_THAT(define(Kind::table, "s"), FailsWith(ErrorCode::stream_exists, "stream s"));
  EXPECT_THAT(define(Kind::table, "v"), FailsWith(ErrorCode::stream_exists, "view v"));
  EXPECT_THAT(define(Kind::view, "t"), FailsWith(ErrorCode::stream_exists, "table t"));
  EXPECT_THAT(machine.create("t"), FailsWith(ErrorCode::invalid_stream_name, "name of a table"));
}

TEST_F(LogTest, ALogThatHasLostRoundsIsRefused) {
  commit(put(0, "a", "1"));
  ASSERT_OK(machine.runtime.await<Status>([&](auto done) {
    machine.streams->trim({},
                          {machine.streams->find(InternalStream::commits).get(), PartitionId(0)},
                          Offset(1), std::move(done));
  }));
  site.crash();
  EXPECT_THAT(site.start(), FailsWith(ErrorCode::damaged, "lacks offset 0"));
}

}  // namespace
}  // namespace weir::commits
