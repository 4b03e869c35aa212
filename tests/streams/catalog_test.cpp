#include <map>

#include "streams/machine_test.hpp"
#include "streams/state_log.hpp"

namespace weir::sim {
namespace {

using streams::StreamHandle;
using Catalog = MachineTest;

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
    return batch_of({std::string(20 * kib, 'x')}, {}, {ProducerId(1), ProducerEpoch(0), round});
  };
  int round = 0;
  for (const unsigned shard_count : {4, 2, 3, 1}) {
    for (int partition = 0; partition < 8; ++partition)
      ASSERT_OK(machine.append("wide", partition, batch(round)));
    const uint64_t before = machine.disk.written_bytes();
    machine.options.shard_count = shard_count;
    restart();
    EXPECT_LT(machine.disk.written_bytes() - before, 7 * 20 * kib);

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
