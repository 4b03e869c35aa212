#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>

#include "catalog/config_rules.hpp"

namespace weir::catalog {
namespace {

using enum ConfigType;
using Config = StreamConfig;

constexpr std::string_view unlimited = "9223372036854775807";
constexpr std::string_view no_effect = "None. It tunes Kafka's files, replicas or remote storage.";

/// In the order of `record::Codec`.
constexpr std::array<std::string_view, 5> codec_names{"uncompressed", "gzip", "snappy", "lz4",
                                                      "zstd"};

void set_codec(Config& config, const Value& value) {
  const auto* const found = std::ranges::find(codec_names, value.text);
  if (found != codec_names.end()) {
    config.codec = static_cast<record::Codec>(found - codec_names.begin());
  }
}

void set_cleanup_policy(Config& config, const Value& value) {
  config.deletes = std::ranges::contains(value.items, "delete");
  config.compacts = std::ranges::contains(value.items, "compact");
}

bool lists_replicas(const Value& value) {
  return value.text == "*" || std::ranges::all_of(value.items, [](std::string_view item) {
           return std::ranges::count(item, ':') == 1 &&
                  item.find_first_not_of("0123456789:") == std::string_view::npos;
         });
}

const ConfigTable<Config>& stream_table() {
  static const Allowed replicas{.holds = lists_replicas, .wanted = "* or PARTITION:BROKER,..."};
  // clang-format off
  static const ConfigTable<Config> configs("stream", {
    {{"cleanup.policy", list, "delete", "log.cleanup.policy",
      "With delete, retention applies. With compact, each key keeps its latest record."},
     one_of({"delete", "compact"}), set_cleanup_policy},
    {{"retention.ms", int64, "-1", "log.retention.ms",
      "Drops records this long after they arrived. -1 keeps them."},
     {-1}, [](Config& to, const Value& value) { if (value.integer >= 0) to.retention = value.duration(); }},
    {{"retention.bytes", int64, "-1", "log.retention.bytes",
      "Drops a partition's oldest records beyond this size. -1 keeps them."},
     {}, [](Config& to, const Value& value) { if (value.integer >= 0) to.retention_bytes = value.integer; }},
    {{"weir.retention.consumed", boolean, "false", "",
      "Drops the records that every group of the stream has consumed."},
     {}, [](Config& to, const Value& value) { to.drops_consumed = value.integer != 0; }},
    {{"weir.published", boolean, "false", "",
      "Set by the server on the stream that publishes a table, which only that table writes."},
     {}, [](Config& to, const Value& value) { to.is_published = value.integer != 0; }},

    {{"weir.envelope", string, "none", "",
      "With debezium, SQL reads a change feed as the table that it describes."},
     one_of({"none", "debezium"}),
     [](Config& to, const Value& value) { if (value.text == "debezium") to.envelope = Config::Envelope::debezium; }},
    {{"weir.dedupe", string, "", "",
      "SQL hides a record that repeats an earlier one's value in this column."},
     {}, [](Config& to, const Value& value) { to.dedupe_column = value.text; }},
    {{"weir.dedupe.window.ms", int64, unlimited, "",
      "A repeat that arrives later than this after the first record is not hidden."},
     {1}, [](Config& to, const Value& value) { to.dedupe_window = value.duration(); }},

    {{"weir.watermark", string, "", "", "The column of event time, by which views close windows and free state."},
     {}, [](Config& to, const Value& value) { to.watermark_column = value.text; }},
    {{"weir.watermark.delay.ms", int64, "0", "", "How far out of order events may be without being late."},
     {0}, [](Config& to, const Value& value) { to.watermark_delay = value.duration(); }},
    {{"weir.watermark.idle.ms", int64, "10000", "", "A partition that is quiet for this long no longer holds the watermark back."},
     {1}, [](Config& to, const Value& value) { to.watermark_idle_time = value.duration(); }},
    {{"delete.retention.ms", int64, "86400000", "log.cleaner.delete.retention.ms",
      "How long compaction keeps a tombstone."},
     {0}, [](Config& to, const Value& value) { to.tombstone_retention = value.duration(); }},
    {{"min.compaction.lag.ms", int64, "0", "log.cleaner.min.compaction.lag.ms",
      "Compaction spares records that are younger than this."},
     {0}, [](Config& to, const Value& value) { to.min_compaction_lag = value.duration(); }},
    {{"max.compaction.lag.ms", int64, unlimited, "log.cleaner.max.compaction.lag.ms",
      "A record that has waited this long makes compaction due."},
     {1}, [](Config& to, const Value& value) { to.max_compaction_lag = value.duration(); }},
    {{"min.cleanable.dirty.ratio", real, "0.5", "log.cleaner.min.cleanable.ratio",
      "Compaction is due when this share of a partition is not yet compacted."},
     {0, 1}, [](Config& to, const Value& value) { to.min_dirty_ratio = value.real; }},

    {{"max.message.bytes", int32, "", "message.max.bytes",
      "The largest batch, in place of the server's max-batch-bytes."},
     {0}, [](Config& to, const Value& value) { to.max_batch_bytes = value.integer; }},
    {{"message.timestamp.type", string, "CreateTime", "log.message.timestamp.type",
      "With LogAppendTime, records take the server's time."},
     one_of({"CreateTime", "LogAppendTime"}),
     [](Config& to, const Value& value) { to.stamps_append_time = value.text == "LogAppendTime"; }},
    {{"message.timestamp.before.max.ms", int64, unlimited, "log.message.timestamp.before.max.ms",
      "Refuses a record dated further than this in the past."},
     {0}, [](Config& to, const Value& value) { to.max_timestamp_before = value.duration(); }},
    {{"message.timestamp.after.max.ms", int64, unlimited, "log.message.timestamp.after.max.ms",
      "Refuses a record dated further than this in the future."},
     {0}, [](Config& to, const Value& value) { to.max_timestamp_after = value.duration(); }},
    {{"compression.type", string, "producer", "compression.type",
      "The codec in which batches are stored and fetched."},
     one_of({"producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"}), set_codec},
    // These three are read by `compression_level`.
    {{"compression.gzip.level", int32, "-1", "compression.gzip.level",
      "The level for compression.type=gzip."},
     {.least = -1, .most = 9, .holds = [](const Value& value) { return value.integer != 0; },
      .wanted = "1 to 9, or -1"}},
    {{"compression.lz4.level", int32, "9", "compression.lz4.level",
      "The level for compression.type=lz4."}, {1, 17}},
    {{"compression.zstd.level", int32, "3", "compression.zstd.level",
      "The level for compression.type=zstd."}, {-131072, 22}},
    {{"min.insync.replicas", int32, "1", "min.insync.replicas",
      "Counts as no more than the number of copies, as in Kafka. There is one, always synced."}, {1}},

    {{"errors.deadletterqueue.group.enable", boolean, "true", "",
      "Fixed: any stream can take a queue's dead letters."},
     {.choices = {"true"}, .wanted = "true, since any stream can take dead letters"}},
    {{"max.decompressed.message.bytes", int32, "2147483639", "",
      "Fixed: the server's max-decompressed-bytes bounds a whole batch."},
     {.least = 2147483639, .most = 2147483639, .wanted = "the server's --max-decompressed-bytes"}},
    {{"remote.storage.enable", boolean, "false", "",
      "Fixed: all history goes to tier 2, and counts as local."},
     {.choices = {"false"}, .wanted = "false, since all history goes to tier 2 without it"}},

    {{"file.delete.delay.ms", int64, "60000", "log.segment.delete.delay.ms", no_effect}, {0}},
    {{"flush.messages", int64, "1", "log.flush.interval.messages", no_effect}, {1}},
    {{"flush.ms", int64, "0", "log.flush.interval.ms", no_effect}, {0}},
    {{"follower.replication.throttled.replicas", list, "", "", no_effect}, replicas},
    {{"index.interval.bytes", int32, "4096", "log.index.interval.bytes", no_effect}, {0}},
    {{"leader.replication.throttled.replicas", list, "", "", no_effect}, replicas},
    {{"local.retention.bytes", int64, "-2", "log.local.retention.bytes", no_effect}, {-2}},
    {{"local.retention.ms", int64, "-2", "log.local.retention.ms", no_effect}, {-2}},
    {{"preallocate", boolean, "false", "log.preallocate", no_effect}},
    {{"remote.copy.lag.bytes", int64, "-1", "log.remote.copy.lag.bytes", no_effect}, {-1}},
    {{"remote.copy.lag.ms", int64, "0", "log.remote.copy.lag.ms", no_effect}, {-1}},
    {{"remote.log.copy.disable", boolean, "false", "", no_effect}},
    {{"remote.log.delete.on.disable", boolean, "false", "", no_effect}},
    {{"segment.bytes", int32, "1073741824", "log.segment.bytes", no_effect}, {1 << 20}},
    {{"segment.index.bytes", int32, "10485760", "log.index.size.max.bytes", no_effect}, {4}},
    {{"segment.jitter.ms", int64, "0", "log.roll.jitter.ms", no_effect}, {0}},
    {{"segment.ms", int64, "604800000", "log.roll.ms", no_effect}, {1}},
    {{"unclean.leader.election.enable", boolean, "false", "unclean.leader.election.enable", no_effect}},
  });
  // clang-format on
  return configs;
}

}  // namespace

std::span<const ConfigDescription> stream_configs() { return stream_table().descriptions(); }

Result<StreamConfig> reconfigure(const StreamConfig& from, const Reconfiguration& change) {
  for (const auto& [action, setting] : change.changes) {
    if (action == SettingChange::Action::unset || !setting.name.starts_with("weir.scale."))
      continue;
    return fail(ErrorCode::invalid_config,
                "{:.200} asks for auto scaling, which this version does not have; leave it out, "
                "and choose a partition count",
                setting.name);
  }
  WEIR_LET(config, stream_table().reconfigure(from, change));
  if (config.min_compaction_lag > config.max_compaction_lag) {
    return fail(ErrorCode::invalid_config,
                "min.compaction.lag.ms is above max.compaction.lag.ms; change either");
  }
  if (config.drops_consumed && !config.deletes) {
    return fail(ErrorCode::invalid_config,
                "weir.retention.consumed needs delete in cleanup.policy; change either");
  }
  return std::move(config);
}

std::optional<int> compression_level(const StreamConfig& config) {
  if (!config.codec) return std::nullopt;
  const std::string name =
      "compression." + std::string(codec_names[std::to_underlying(*config.codec)]) + ".level";
  const std::string* const text = find_setting(config.settings, name);
  if (int level = 0; text != nullptr && absl::SimpleAtoi(*text, &level)) return level;
  return std::nullopt;
}

}  // namespace weir::catalog
