#include <map>

#include "streams/machine_test.hpp"
#include "streams/state_log.hpp"

namespace weir::sim {
namespace {

using streams::Removal;
using streams::StreamHandle;

class Catalog : public MachineTest {
 protected:
  Status remove(StreamId id, Removal removal) {
    return machine.runtime.await<Status>(
        [&](auto done) { machine.streams->remove({}, id, removal, std::move(done)); });
  }
  Result<StreamHandle> restore() {
    return machine.runtime.await<Result<StreamHandle>>(
        [&](auto done) { machine.streams->restore({}, "s", std::move(done)); });
  }
  Status append_through(const StreamHandle& stream) {
    const Bytes batch = batch_of({"late"});
    return machine.runtime
        .await<std::vector<Result<streams::Appended>>>([&](auto done) {
          machine.streams->append({}, {{{stream.get()}, batch}}, std::move(done));
        })
        .front()
        .transform([](auto) {});
  }
  void crash_and_start() {
    machine.crash();
    ASSERT_OK(machine.start());
  }
  [[nodiscard]] StreamHandle live() const { return machine.streams->find({}, "s"); }
};

streams::Reconfiguration setting(std::string name, std::string value) {
  return {{{.setting = {std::move(name), std::move(value)}}}};
}

TEST_F(Catalog, ARecreatedStreamIsNewAndEmpty) {
  write(3);
  const StreamHandle old = machine.streams->find({}, "s");
  ASSERT_OK(machine.remove("s"));
  const Bytes batch = batch_of({"late"});
  const auto late = machine.runtime.await<std::vector<Result<streams::Appended>>>(
      [&](auto done) { machine.streams->append({}, {{{old.get()}, batch}}, std::move(done)); });
  EXPECT_THAT(late.front(), FailsWith(ErrorCode::unknown_stream, "deleted"));

  restart();
  EXPECT_GT(machine.create("s").value()->id, old->id);
  EXPECT_THAT(*machine.read("s", 0), testing::IsEmpty());
}

TEST_F(Catalog, ADroppedStreamComesBackWholeAfterCrashesAndMoves) {
  write(50, 2000);
  const StreamId id = live()->id;
  ASSERT_OK(remove(id, Removal::restorable));
  for (const unsigned shard_count : {3, 1, 2}) {
    machine.options.shard_count = shard_count;
    crash_and_start();
    EXPECT_EQ(live(), nullptr);
    EXPECT_EQ(machine.streams->find({}, id), nullptr);
    EXPECT_TRUE(machine.streams->is_restorable({}, id));
  }
  EXPECT_EQ(restore().value()->id, id);
  write(1);
  crash_and_start();
  machine.runtime.run_for(std::chrono::hours(25));
  expect_all_written();
}

TEST_F(Catalog, AHandleFromBeforeADropStaysUselessAfterTheRestore) {
  const StreamHandle old = live();
  ASSERT_OK(remove(old->id, Removal::restorable));
  EXPECT_THAT(remove(old->id, Removal::restorable), FailsWith(ErrorCode::unknown_stream, ""));
  EXPECT_GT(restore().value()->segments[0].leader_epoch, old->segments[0].leader_epoch);
  EXPECT_THAT(append_through(old), FailsWith(ErrorCode::unknown_stream, "deleted"));
  ASSERT_OK(append_through(live()));
}

TEST_F(Catalog, ARestoreTakesTheLatestNamesakeAndNeedsTheName) {
  const StreamId first = live()->id;
  ASSERT_OK(remove(first, Removal::restorable));
  const StreamId second = machine.create("s").value()->id;
  EXPECT_THAT(restore(), FailsWith(ErrorCode::stream_exists, "purge"));
  ASSERT_OK(remove(second, Removal::restorable));
  EXPECT_EQ(machine.streams->list_dropped({}).size(), 2);
  EXPECT_THAT(machine.streams->list_dropped({TenantId(7)}), testing::IsEmpty());
  EXPECT_EQ(restore().value()->id, second);
  ASSERT_OK(remove(second, Removal::purge));
  EXPECT_EQ(restore().value()->id, first);
  ASSERT_OK(remove(first, Removal::restorable));
  ASSERT_OK(remove(first, Removal::purge));
  EXPECT_THAT(restore(), FailsWith(ErrorCode::unknown_stream, "24 hours"));
}

TEST_F(Catalog, TheDayCountsFromTheLastDropWhateverRestarts) {
  using std::chrono::hours;
  const StreamId id = live()->id;
  ASSERT_OK(remove(id, Removal::restorable));
  machine.runtime.run_for(hours(20));
  ASSERT_OK(restore());
  ASSERT_OK(remove(id, Removal::restorable));
  machine.runtime.run_for(hours(20));
  crash_and_start();
  machine.runtime.run_for(hours(3));
  EXPECT_TRUE(machine.streams->is_restorable({}, id));
  machine.runtime.run_for(hours(2));
  EXPECT_FALSE(machine.streams->is_restorable({}, id));
  crash_and_start();
  EXPECT_THAT(restore(), FailsWith(ErrorCode::unknown_stream, ""));
}

TEST_F(Catalog, ChangesMadeAtOnceAllHoldAndOutliveTheLogsRewriting) {
  const StreamId id = live()->id;
  const auto succeeds = [](const Status& status) { ASSERT_OK(status); };
  ASSERT_OK(remove(machine.create("dropped").value()->id, Removal::restorable));
  machine.streams->configure({}, id, setting("retention.bytes", "7"), succeeds);
  machine.streams->add_partitions({}, id, 5, false, succeeds);
  machine.streams->configure_group({}, "s", setting("share.delivery.count.limit", "2"), succeeds);
  for (int round = 1; round <= 100; ++round) {
    machine.streams->configure({}, id, setting("segment.ms", std::to_string(round)), succeeds);
    idle();
  }
  crash_and_start();
  EXPECT_EQ(live()->config.settings,
            (streams::Settings{{"retention.bytes", "7"}, {"segment.ms", "100"}}));
  EXPECT_EQ(live()->config.retention_bytes, 7);
  EXPECT_EQ(live()->partition_count(), 5);
  EXPECT_EQ(machine.streams->group_config({}, "s")->share_delivery_limit, 2);
  EXPECT_EQ(machine.streams->group_config({TenantId(7)}, "s")->share_delivery_limit, 5);
  EXPECT_EQ(machine.streams->list_dropped({}).size(), 1);
}

TEST_F(Catalog, RefusesIllegalStreams) {
  for (const std::string& name :
       {std::string(), std::string(".."), std::string("a/b"), std::string(250, 'x')}) {
    EXPECT_THAT(machine.create(name), FailsWith(ErrorCode::invalid_stream_name, "legal"));
  }
  EXPECT_THAT(machine.create("s"), FailsWith(ErrorCode::stream_exists, "s"));
  EXPECT_THAT(machine.create("t", 0), FailsWith(ErrorCode::invalid_partition_count, "100000"));
  EXPECT_THAT(machine.create("t", 100'001),
              FailsWith(ErrorCode::invalid_partition_count, "100000"));
}

TEST_F(Catalog, OfTwoCreationsAtOnceOneWinsAndBothCanFindTheStream) {
  std::vector<bool> outcomes;
  for (int attempt = 0; attempt < 2; ++attempt) {
    machine.streams->create({}, "t", 1, {}, [&](const auto& created) {
      EXPECT_NE(machine.streams->find({}, "t"), nullptr);
      outcomes.push_back(created.has_value());
    });
  }
  idle();
  EXPECT_THAT(outcomes, testing::ElementsAre(true, false));
}

TEST_F(Catalog, TwoDataDirectoriesGiveOutDifferentProducerIds) {
  const auto first_id = [](Machine& on) {
    return on.runtime.await<Result<ProducerId>>(
        [&](auto done) { on.streams->new_producer_id({}, std::move(done)); });
  };
  Machine other(2);
  ASSERT_OK(other.start());
  EXPECT_GT(std::abs(*first_id(machine) - *first_id(other)), 1'000'000'000);
}

TEST_F(Catalog, TenantsCannotSeeEachOther) {
  const Caller other{TenantId(7)};
  const StreamHandle stream = machine.streams->find({}, "s");
  EXPECT_EQ(machine.streams->find(other, "s"), nullptr);
  EXPECT_EQ(machine.streams->find(other, stream->id), nullptr);
  EXPECT_THAT(machine.streams->list(other), testing::IsEmpty());
  EXPECT_THAT(machine.streams->list({}), testing::ElementsAre(stream));
  const auto ranges = machine.runtime.await<std::vector<Result<streams::Holding>>>(
      [&](auto done) { machine.streams->offsets(other, {{stream.get()}}, std::move(done)); });
  EXPECT_THAT(ranges.front(), FailsWith(ErrorCode::unknown_stream, ""));
}

TEST_F(Catalog, ChangingTheShardCountMovesStateButNoData) {
  ASSERT_OK(machine.create("wide", 8));
  const auto batch = [](int round) {
    return batch_of({std::string(100 * kib, 'x')}, {}, {ProducerId(1), ProducerEpoch(0), round});
  };
  int round = 0;
  for (const unsigned shard_count : {4, 2, 3, 1}) {
    for (int partition = 0; partition < 8; ++partition)
      ASSERT_OK(machine.append("wide", partition, batch(round)));
    const uint64_t before = machine.disk.written_bytes();
    machine.options.shard_count = shard_count;
    restart();
    EXPECT_LT(machine.disk.written_bytes() - before, 7 * 100 * kib);

    const StreamHandle stream = machine.streams->find({}, "wide");
    EXPECT_EQ(stream->segments.size(), shard_count);
    EXPECT_EQ(stream->segments.back().leader_epoch, LeaderEpoch(round + 1));
    for (int partition = 0; partition < 8; ++partition) {
      EXPECT_EQ(machine.append("wide", partition, batch(round)).value(), Offset(round));
      EXPECT_EQ(machine.read("wide", partition)->size(), round + 1);
    }
    ++round;
  }
}

TEST_F(Catalog, AStateLogLoadsItsStateAndNotItsHistory) {
  std::map<Bytes, Bytes> state;
  const auto owner = machine.runtime.make_executor("owner", 1);
  const auto open = [&] {
    return std::make_unique<streams::StateLog>(
        *machine.streams, machine.streams->find(streams::InternalStream::groups), PartitionId(3),
        *owner, [&] {
          std::vector<streams::StateChange> live;
          live.reserve(state.size());
          for (const auto& [key, value] : state) live.push_back({key, value});
          return live;
        });
  };
  auto log = open();
  ASSERT_OK(log->load([](auto, auto) { return Status(); }));
  for (int index = 0; index < 2000; ++index) {
    const Bytes key = std::to_string(machine.random.below(10));
    log->write({{key, std::to_string(index)}}, [&, key, index](const Status& status) {
      ASSERT_OK(status);
      state[key] = std::to_string(index);
    });
    for (int step = 0; step < 3; ++step) machine.runtime.step();
  }
  idle();
  machine.crash();
  ASSERT_OK(machine.start());

  std::map<Bytes, Bytes> loaded;
  int changes = 0;
  ASSERT_OK(open()->load([&](ByteView key, std::optional<ByteView> value) {
    loaded[Bytes(key)] = *value;
    ++changes;
    return Status();
  }));
  EXPECT_EQ(loaded.size(), 10);
  EXPECT_EQ(loaded, state);
  EXPECT_LT(changes, 100);
}

}  // namespace
}  // namespace weir::sim
