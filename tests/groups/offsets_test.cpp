#include "base/encoding.hpp"
#include "groups/scene.hpp"

namespace weir::groups {
namespace {

using namespace std::chrono_literals;
using GroupOffsets = Scene;

TEST_F(GroupOffsets, AreAcknowledgedAndVisibleOnlyOnceDurable) {
  form({"a"});
  EXPECT_EQ(commit("a", 5), "");
  EXPECT_EQ(offsets(), "");
  EXPECT_EQ(store(), "a: ok");
  EXPECT_EQ(offsets(), "1:5");
  commit("a", 6);
  EXPECT_EQ(store(fail(ErrorCode::disk_full, "full")), "a: unavailable");
  EXPECT_EQ(offsets(), "1:5");
  commit("a", 7);
  restart();
  EXPECT_EQ(offsets(), "1:5");
}

TEST_F(GroupOffsets, AreNotWrittenAgainUnchanged) {
  form({"a"});
  commit("a", 5);
  store();
  EXPECT_EQ(commit("a", 5), "a: ok");
  EXPECT_TRUE(coordinator->take_writes().empty());
  EXPECT_EQ(commit("outsider", 5), "outsider: unknown member");
}

TEST_F(GroupOffsets, AreWrittenAgainIfAnotherWriteCouldReplaceThem) {
  commit("a", 5);
  store();
  commit("a", 6);
  EXPECT_EQ(commit("b", 5), "");
  EXPECT_EQ(store(), "a: ok; b: ok");
  erase();
  EXPECT_EQ(commit("a", 5), "");
  store();
  EXPECT_EQ(offsets(), "1:5");
  commit("a", 6);
  store(fail(ErrorCode::outcome_unknown, "the sync failed"));
  EXPECT_EQ(commit("a", 5), "");
}

TEST_F(GroupOffsets, MayBeCommittedWhileRejoiningButNotFromAnOldGeneration) {
  form({"a", "b"});
  clients["stale"] = clients["b"];
  join("a");
  EXPECT_EQ(commit("b", 1), "");
  EXPECT_EQ(store(), "b: ok");
  join("b");
  EXPECT_EQ(commit("b", 2), "b: rejoin");
  EXPECT_EQ(commit("stale", 3), "stale: old generation");
  sync("a");
  store();
  EXPECT_EQ(commit("stale", 4), "stale: old generation");
  restart();
  EXPECT_EQ(commit("stale", 5), "stale: old generation");
  EXPECT_EQ(offsets(), "1:1");
}

TEST_F(GroupOffsets, MayBeSetFromOutsideOnlyWhileTheGroupIsEmpty) {
  EXPECT_EQ(commit("outsider", 1), "");
  EXPECT_EQ(store(), "outsider: ok");
  form({"a"});
  EXPECT_EQ(commit("outsider", 2), "outsider: unknown member");
  pass(10s);
  EXPECT_EQ(commit("a", 3), "a: unknown member");
  pass(24h * 365);
  store();
  EXPECT_EQ(offsets(), "1:1");
}

TEST_F(GroupOffsets, GoWithTheirGroupEvenIfTheyWereStillBeingWritten) {
  EXPECT_EQ(erase(), "admin: no such group");
  form({"a"});
  commit("a", 1);
  EXPECT_EQ(erase(), "admin: not empty");
  leave("a");
  EXPECT_EQ(erase(), "");
  EXPECT_EQ(store(), "a: ok; admin: ok");
  EXPECT_FALSE(coordinator->describe(key));
  restart();
  EXPECT_FALSE(coordinator->describe(key));
}

TEST_F(GroupOffsets, GoWithTheirStream) {
  for (const uint64_t stream : {1, 2, 3}) commit("a", 9, stream);
  store();
  coordinator->erase_offsets_if([](TenantId, StreamId stream) { return stream == StreamId(2); });
  store();
  restart();
  EXPECT_EQ(offsets(), "1:9 3:9");
}

TEST_F(GroupOffsets, AreErasedOnceEachAndOnlyIfTheyExistOrAreBeingWritten) {
  commit("a", 1, 1);
  store();
  commit("a", 1, 2);
  std::vector<StreamPartition> partitions;
  partitions.reserve(100);
  for (uint64_t index = 0; index < 100; ++index) partitions.emplace_back(StreamId(index % 10));
  coordinator->erase_offsets(key, partitions, [](Code code) { EXPECT_EQ(code, Code::none); });
  store();
  EXPECT_EQ(disk.size(), 4);
  EXPECT_EQ(offsets(), "");
}

TEST_F(GroupOffsets, BelongToOneTenant) {
  commit("a", 1);
  store();
  EXPECT_EQ(coordinator->list(key.tenant).size(), 1);
  EXPECT_TRUE(coordinator->list(TenantId(0)).empty());
  EXPECT_TRUE(coordinator->offsets({TenantId(2), key.name}, std::nullopt).empty());
}

TEST_F(GroupOffsets, StillAdvanceWhenMemoryIsSpent) {
  commit("a", 1);
  store();
  const Reservation all = memory.overdraw(memory.capacity_bytes());
  EXPECT_EQ(commit("a", 2), "");
  EXPECT_EQ(store(), "a: ok");
  EXPECT_EQ(commit("a", 2, 2), "a: no room");
}

TEST_F(GroupOffsets, ASnapshotHoldsWhatIsDurableAndNothingElse) {
  form({"a"});
  for (const int64_t offset : {1, 2, 3}) commit("a", offset);
  store();
  commit("a", 4);
  join("b");
  disk = coordinator->snapshot();
  EXPECT_EQ(disk.size(), 2);
  restart();
  EXPECT_EQ(offsets(), "1:3");
  EXPECT_EQ(sync("a"), "a: for a");
}

TEST(GroupRecords, KeepTheirStoredBytes) {
  const GroupKey group{TenantId(3), "g"};
  const OffsetRecord offset{{StreamId(300), PartitionId(2)},
                            Committed{Offset(64), LeaderEpoch(-1), "m"}};
  const StoredMember member{{"i", "s"}, {"x", "h", 5, 6, {{"r", "u"}}}, "z"};
  const GroupRecord generation{StoredGroup{Generation(4), "t", "r", "i", {member}}};
  const StoredAssignee assignee{
      "s", "k",           member.profile, {{"t"}, "p"},
      "a", Generation(4), Generation(3),  {{offset.partition, Generation(2), true}}};
  const ProducerId producer(7);
  const std::vector<std::tuple<Record, Bytes, std::optional<Bytes>>> golden = {
      {offset, "\2\3\1g\xac\2\4", "\1\x80\1\1\1m"},
      {OffsetRecord{offset.partition}, "\2\3\1g\xac\2\4", std::nullopt},
      {generation, "\1\3\1g", "\1\x08\1t\1r\1i\1\1i\1s\1x\1h\x0a\x0c\1\1r\1u\1z"},
      {GroupRecord(), "\1\3\1g", std::nullopt},
      {OffsetRecord{offset.partition, offset.value, 9}, "\2\3\1g\xac\2\4", "\2\x80\1\1\1m\x09"},
      {EpochRecord{StoredEpoch{GroupType::share, Generation(4)}}, "\3\3\1g", "\1\2\x08"},
      {EpochRecord(), "\3\3\1g", std::nullopt},
      {AssigneeRecord{"i", encode(assignee)}, "\4\3\1g\1i",
       "\1\1s\1k\1x\1h\x0a\x0c\1\1r\1u\1\1t\1p\1a\x08\6\1\xac\2\4\4\1"},
      {AssigneeRecord{"i"}, "\4\3\1g\1i", std::nullopt},
      {PendingRecord{producer, offset.partition, ProducerEpoch(1), *offset.value, 9},
       "\5\3\1g\x0e\xac\2\4", "\1\2\x80\1\1\1m\x09"},
      {OutcomeRecord{producer, true}, "\6\3\1g\x0e", "\1\1"},
  };
  for (const auto& [record, key, value] : golden) {
    const auto [read_group, read_record] = decode_record(key, value).value();
    for (const auto& change :
         {encode_record(group, record), encode_record(read_group, read_record)}) {
      EXPECT_EQ(change.key, key);
      EXPECT_EQ(change.value, value);
    }
  }
}

TEST(GroupRecords, OfAnUnknownKindOrVersionAreRefused) {
  EXPECT_FALSE(decode_record("\7\3\1g", std::nullopt));
  EXPECT_FALSE(decode_record("\2\3\1g\xac\2\4", "\2\x80\1\1\1m"));
  EXPECT_FALSE(decode_record("\2\3\1g\xac\2\4", "\1\x80"));
}

TEST(GroupRecords, StayInTheirPartition) {
  EXPECT_EQ(partition_of({TenantId(0), "orders"}, 1000), PartitionId(563));
}

}  // namespace
}  // namespace weir::groups
