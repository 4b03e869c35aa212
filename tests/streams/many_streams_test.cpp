#include <map>
#include <set>

#include "machine_test.hpp"
#include "streams/listing.hpp"

namespace weir::sim {
namespace {

/// The machine keeps only a few partitions open, so most of these streams rest as images.
class ManyStreams : public MachineTest {
 protected:
  using Names = std::set<std::string>;
  static constexpr int count = 60;

  void SetUp() override {
    machine.options.shard_count = 2;
    MachineTest::SetUp();
    for (int index = 0; index < count; ++index) ASSERT_OK(machine.create(name(index)));
  }

  static std::string name(uint64_t index) { return "s" + std::to_string(index); }

  Names changed_after(LogicalTime since) {
    Names names;
    for (const auto& stream : machine.runtime.await<std::vector<streams::StreamHandle>>(
             [&](auto done) { machine.streams->list_changed(since, std::move(done)); })) {
      EXPECT_TRUE(names.insert(stream->name).second) << stream->name << " is named twice";
    }
    return names;
  }

  void write_to_all() {
    for (int index = 0; index < count; ++index)
      ASSERT_OK(machine.append(name(index), 0, batch_of({"x"})));
  }
};

TEST_F(ManyStreams, JustThoseAppendedToOrTrimmedAreListedAsChanged) {
  Names ever;
  for (int round = 0; round < 20; ++round) {
    const LogicalTime since = machine.cut().time;
    Names expected;
    for (uint64_t left = machine.random.below(15); left > 0; --left) {
      const std::string stream = name(machine.random.below(count));
      const streams::Holding held = machine.held(stream).value();
      if (machine.random.one_in(3)) continue;
      if (held.first < held.end) {
        ASSERT_OK(machine.trim(stream, 0, held.end));
      } else {
        ASSERT_OK(machine.append(stream, 0, batch_of({"x"})));
      }
      expected.insert(stream);
      ever.insert(stream);
    }
    EXPECT_EQ(changed_after(since), expected);
    EXPECT_EQ(changed_after(LogicalTime()), ever);
  }
  restart();
  EXPECT_EQ(changed_after(LogicalTime()), ever);
  EXPECT_EQ(changed_after(machine.cut().time), Names());
}

TEST_F(ManyStreams, MarkersAndCompactionAreChangesButMovingBytesIsNot) {
  ASSERT_OK(machine.create("keyed", 1, {{"cleanup.policy", "compact"}}));
  for (const char* value : {"old", "new"})
    ASSERT_OK(machine.append("keyed", 0, keyed_batch({{"key", value}})));
  const record::Producer producer{ProducerId(7), ProducerEpoch(0), 0};
  ASSERT_OK(machine.append("s", 0, keyed_batch({{"key", "value"}}, producer)));
  const LogicalTime before_compaction = machine.cut().time;
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(changed_after(before_compaction), Names{"keyed"});

  // Each record has a sector to itself, so the vacuum moves them all.
  write_to_all();
  const LogicalTime since = machine.cut().time;
  ASSERT_OK(machine.vacuum());
  EXPECT_EQ(changed_after(since), Names());
  ASSERT_OK(machine.end_transaction({producer.id, producer.epoch, true},
                                    {{machine.streams->find({}, "s")->id, PartitionId(0)}}));
  EXPECT_EQ(changed_after(since), Names{"s"});
}

TEST_F(ManyStreams, ARestingPartitionKeepsItsProducersAndTransactions) {
  const Bytes once = batch_of({"once"}, Timestamp(0), {ProducerId(3), ProducerEpoch(0), 0});
  ASSERT_OK(machine.append("s", 0, once));
  ASSERT_OK(machine.append("s0", 0,
                           keyed_batch({{"key", "open"}}, {{ProducerId(4), ProducerEpoch(0), 0}})));
  for (int round = 0; round < 3; ++round) {
    for (int index = 1; index < count; ++index)
      ASSERT_OK(machine.append(name(index), 0, batch_of({"x"})));
    if (round == 1) restart();
    if (round == 2) {
      machine.crash();
      ASSERT_OK(machine.start());
    }
    EXPECT_EQ(machine.cut().undecided->size(), 1);
    EXPECT_EQ(machine.append("s", 0, once), Offset(0));
    EXPECT_EQ(machine.held("s")->end, Offset(1));
    for (int index = 1; index < count; ++index)
      EXPECT_EQ(machine.read(name(index), 0)->size(), round + 1);
  }
}

TEST_F(ManyStreams, TheCatalogSurvivesEditsAndCrashesInTheMiddleOfItsSnapshots) {
  const auto contents = [this] {
    std::map<StreamId, std::string> found;
    for (const auto& stream : machine.streams->list({}))
      found[stream->id] = stream->name + std::to_string(stream->partition_count());
    for (const auto& stream : machine.streams->list_dropped({})) found[stream->id] = "dropped";
    return found;
  };
  for (int round = 0; round < 30; ++round) {
    for (uint64_t left = machine.random.below(60); left > 0; --left) {
      const std::string chosen = name(machine.random.below(count));
      const streams::StreamHandle stream = machine.streams->find({}, chosen);
      const uint64_t action = machine.random.below(3);
      ASSERT_OK(machine.runtime.await<Status>([&](Callback<Status> done) {
        auto made = [&](Callback<Status>& then) {
          return [then = std::move(then)](const auto& one) mutable {
            then(one.transform([](auto&) {}));
          };
        };
        if (stream && action == 0) {
          machine.streams->add_partitions({}, stream->id, stream->partition_count() + 1, false,
                                          std::move(done));
        } else if (stream) {
          const auto removal = action == 1 ? streams::Removal::purge : streams::Removal::restorable;
          machine.streams->remove({}, stream->id, removal, std::move(done));
        } else if (action > 0 && streams::find_dropped(*machine.streams, {}, chosen)) {
          machine.streams->restore({}, chosen, made(done));
        } else {
          machine.streams->create({}, chosen, 1, {}, made(done));
        }
      }));
    }
    const auto before = contents();
    if (machine.random.one_in(2)) idle();
    machine.crash();
    ASSERT_OK(machine.start());
    ASSERT_EQ(contents(), before);
  }
}

TEST_F(ManyStreams, NamesThatShareLongBeginningsAreInOrderAfterARestart) {
  Names expected;
  for (const auto& stream : machine.streams->list({})) expected.insert(stream->name);
  for (int left = 100; left > 0; --left) {
    std::string stream(machine.random.below(26), 'a');
    stream += "-.Aa_"[machine.random.below(5)] + std::string(machine.random.below(3), 'a');
    if (stream != "." && expected.insert(stream).second) ASSERT_OK(machine.create(stream));
  }
  restart();
  EXPECT_TRUE(std::ranges::equal(machine.streams->list({}), expected, {}, &streams::Stream::name));
}

TEST_F(ManyStreams, ANamespaceIsListedWhileItHasAStream) {
  const auto listed = [this] { return streams::list_namespaces(*machine.streams, {}, {}); };
  for (const char* stream : {"a.x", "a.y.z", "a.", ".b", "a-b.c"})
    ASSERT_OK(machine.create(stream));
  ASSERT_OK(machine.remove("a.x"));
  EXPECT_THAT(listed(), testing::ElementsAre("a", "a-b"));
  ASSERT_OK(machine.remove("a.y.z"));
  EXPECT_THAT(listed(), testing::ElementsAre("a-b"));
}

}  // namespace
}  // namespace weir::sim
