#include <gtest/gtest.h>

#include <tuple>

#include "catalog/catalog.hpp"
#include "catalog/config_table.hpp"
#include "catalog/placement.hpp"

namespace weir::catalog {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

template <typename Config = StreamConfig>
Result<Config> with(Settings settings) {
  return reconfigure(Config(), reset_to(std::move(settings)));
}

Settings defaults_of(std::span<const ConfigDescription> configs) {
  Settings settings;
  for (const ConfigDescription& config : configs) {
    if (config.name == "max.message.bytes") continue;
    settings.push_back({std::string(config.name), std::string(config.default_value)});
  }
  return settings;
}

auto members(const StreamConfig& of) {
  return std::tuple(of.deletes, of.compacts, of.retention, of.retention_bytes, of.drops_consumed,
                    of.tombstone_retention, of.min_compaction_lag, of.max_compaction_lag,
                    of.min_dirty_ratio, of.max_batch_bytes, of.codec, of.stamps_append_time,
                    of.max_timestamp_before, of.max_timestamp_after);
}

auto members(const GroupConfig& of) {
  return std::tuple(of.consumer.session_timeout, of.consumer.heartbeat_interval,
                    of.share.session_timeout, of.share.heartbeat_interval, of.share_start,
                    of.share_start_duration, of.share_reads_committed, of.share_allows_renewal,
                    of.share_lock_duration, of.share_delivery_limit, of.share_max_locks,
                    of.dead_letter_stream, of.dead_letter_copies_record);
}

TEST(Configs, TheDefaultsThatAreDescribedAreTheOnesInForce) {
  EXPECT_TRUE(members(with(defaults_of(stream_configs())).value()) == members(StreamConfig()));
  EXPECT_TRUE(members(with<GroupConfig>(defaults_of(group_configs())).value()) ==
              members(GroupConfig()));
}

TEST(Configs, EachStreamSettingReachesItsMember) {
  const auto config = with({{"cleanup.policy", "compact, delete"},
                            {"retention.ms", "1"},
                            {"retention.bytes", "2"},
                            {"weir.retention.consumed", "TRUE"},
                            {"delete.retention.ms", "3"},
                            {"min.compaction.lag.ms", "4"},
                            {"max.compaction.lag.ms", "5"},
                            {"min.cleanable.dirty.ratio", "0.25"},
                            {"max.message.bytes", "6"},
                            {"compression.type", "lz4"},
                            {"compression.lz4.level", "12"},
                            {"compression.zstd.level", "13"},
                            {"message.timestamp.type", "LogAppendTime"},
                            {"message.timestamp.before.max.ms", "7"},
                            {"message.timestamp.after.max.ms", "8"}})
                          .value();
  EXPECT_TRUE(members(config) == members(StreamConfig{{},
                                                      true,
                                                      true,
                                                      1ms,
                                                      2,
                                                      true,
                                                      3ms,
                                                      4ms,
                                                      5ms,
                                                      0.25,
                                                      6,
                                                      record::Codec::lz4,
                                                      true,
                                                      7ms,
                                                      8ms}));
  EXPECT_EQ(compression_level(config), 12);
  EXPECT_EQ(*find_setting(config.settings, "cleanup.policy"), "compact,delete");
}

TEST(Configs, EachGroupSettingReachesItsMember) {
  const auto config = with<GroupConfig>({{"consumer.session.timeout.ms", "200"},
                                         {"consumer.heartbeat.interval.ms", "20"},
                                         {"share.session.timeout.ms", "300"},
                                         {"share.heartbeat.interval.ms", "30"},
                                         {"share.auto.offset.reset", "by_duration:P2DT3H4M5.5S"},
                                         {"share.isolation.level", "read_committed"},
                                         {"share.renew.acknowledge.enable", "false"},
                                         {"share.record.lock.duration.ms", "400"},
                                         {"share.delivery.count.limit", "2"},
                                         {"share.partition.max.record.locks", "7"},
                                         {"errors.deadletterqueue.topic.name", "dead"},
                                         {"errors.deadletterqueue.copy.record.enable", "false"}})
                          .value();
  EXPECT_TRUE(members(config) == members(GroupConfig{{},
                                                     {200ms, 20ms},
                                                     {300ms, 30ms},
                                                     GroupConfig::Start::by_duration,
                                                     51h + 4min + 5500ms,
                                                     true,
                                                     false,
                                                     400ms,
                                                     2,
                                                     7,
                                                     "dead",
                                                     false}));
}

TEST(Configs, WhatWouldBeIgnoredIsRefusedByName) {
  for (const Settings& settings : std::vector<Settings>{
           {{"weir.scale.min.segments", "2"}},
           {{"weir.retention.consumed", "true"}, {"cleanup.policy", "compact"}},
           {{"max.decompressed.message.bytes", "1000"}},
           {{"errors.deadletterqueue.group.enable", "false"}},
           {{"min.cleanable.dirty.ratio", "NaN"}},
           {{"leader.replication.throttled.replicas", std::string(20'000, '1') + ":1"}}}) {
    const auto config = with(settings);
    ASSERT_FALSE(config) << settings.front().name;
    EXPECT_EQ(config.error().code, ErrorCode::invalid_config);
    EXPECT_TRUE(config.error().message.contains(settings.front().name)) << config.error().message;
  }
}

TEST(StoredCatalog, KeepsItsBytes) {
  Stream stream{StreamId(5),
                TenantId(1),
                "s",
                {{PartitionId(0), 2, ShardId(3), LeaderEpoch(4)}},
                *with({{"flush.ms", "9"}})};
  const Bytes placed = "\5\1\1s\1\0\4\3\10"s;
  EXPECT_EQ(Catalog::put(stream).key, "\3\5");
  EXPECT_EQ(Catalog::put(stream).value, placed + "\1\10flush.ms\0019\0"s);
  stream.dropped_at = Timestamp(7);
  EXPECT_EQ(Catalog::put(stream).value, placed + "\1\10flush.ms\0019\1\16");

  const Change group =
      Catalog::put(TenantId(1), "g", *with<GroupConfig>({{"share.auto.offset.reset", "latest"}}));
  EXPECT_EQ(group.key, "\4\1\1g");
  EXPECT_EQ(group.value, "\1\27share.auto.offset.reset\6latest");
  EXPECT_EQ(Catalog::put(TenantId(1), "g", {}).value, std::nullopt);
}

TEST(StoredCatalog, KeepsTheBytesOfDeclarationsAndObjects) {
  const Declaration declaration{7, true, {"k"}, 0, "ms", {{"c", "1"}}};
  const Change stream = Catalog::put(Stream{
      StreamId(5), TenantId(1), "s", {{}}, {}, {}, std::make_shared<Declaration>(declaration)});
  EXPECT_EQ(stream.key, "\5\5");
  EXPECT_EQ(stream.value, "\5\1\1s\1\0\0\0\0\0\0\16\1\1\1k\0\2ms\1\1c\0011"s);
  const Change view = Catalog::put(TenantId(1), Object{Object::Kind::view, "v", "text"});
  EXPECT_EQ(view.key, "\6\1\2\1v");
  EXPECT_EQ(view.value, "\4text");

  Catalog first;
  for (const Change& change : {stream, view}) ASSERT_TRUE(first.apply(change.key, change.value));
  Catalog rebuilt;
  Catalog::Bookmark bookmark;
  for (std::vector<Change> page; !(page = first.snapshot(bookmark, 1)).empty();) {
    for (const Change& change : page) ASSERT_TRUE(rebuilt.apply(change.key, change.value));
  }
  EXPECT_EQ(*rebuilt.find(TenantId(1), "s")->declaration, declaration);
  EXPECT_EQ(rebuilt.find(TenantId(1), Object::Kind::view, "v")->text, "text");
  EXPECT_EQ(rebuilt.find(TenantId(2), Object::Kind::view, "v"), nullptr);
}

TEST(StoredCatalog, AStreamWithoutAConfigLoadsAndIsReplacedByItsNewerRecord) {
  Catalog catalog;
  ASSERT_TRUE(catalog.apply("\2\5", "\5\1\1s\1\0\4\3\10"s));
  Stream stream = *catalog.find(TenantId(1), "s");
  EXPECT_EQ(stream.partition_count(), 2);
  stream.dropped_at = Timestamp(7);
  const Change dropped = Catalog::put(stream);
  ASSERT_TRUE(catalog.apply(dropped.key, dropped.value));
  EXPECT_EQ(catalog.find(TenantId(1), "s"), nullptr);
  EXPECT_EQ(catalog.all().size(), 1);
  ASSERT_TRUE(catalog.apply(Catalog::erase(stream.id).key, std::nullopt));
  EXPECT_TRUE(catalog.all().empty());
}

TEST(StoredCatalog, AConfigFromANewerWeirIsRefused) {
  const Change change =
      Catalog::put(Stream{StreamId(5), {}, "s", {{}}, {.settings = {{"weir.later", "1"}}}});
  EXPECT_EQ(Catalog().apply(change.key, change.value).error().code, ErrorCode::unsupported);
}

TEST(Placement, AddedPartitionsLeaveTheOthersWhereTheyAre) {
  for (const unsigned shard_count : {1, 2, 5}) {
    Stream stream{StreamId(3), {}, "s", place(StreamId(3), 1, shard_count, LeaderEpoch(2))};
    for (const int32_t count : {2, 3, 10, 11, 64}) {
      const std::vector<Segment> before =
          std::exchange(stream.segments, extend(stream, count, shard_count));
      EXPECT_TRUE(moves_between(before, stream.segments).empty());
      ASSERT_EQ(stream.partition_count(), count);
      for (int32_t index = 0; index < count; ++index) {
        EXPECT_LT(stream.segment_of(PartitionId(index))->shard.value, shard_count);
      }
    }
  }
}

}  // namespace
}  // namespace weir::catalog
