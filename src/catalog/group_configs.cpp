#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>

#include "catalog/catalog.hpp"
#include "catalog/config_rules.hpp"

namespace weir::catalog {
namespace {

using enum ConfigType;

/// Reads `by_duration:` and an ISO 8601 duration of days, hours, minutes and seconds.
std::optional<Milliseconds> start_duration(std::string_view text) {
  if (!absl::ConsumePrefix(&text, "by_duration:")) return std::nullopt;
  const std::string lower = absl::AsciiStrToLower(text);
  std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(lower, absl::MaxSplits('t', 1));
  auto& [date, time] = parts;
  if (!absl::ConsumePrefix(&date, "p") || lower == "p") return std::nullopt;
  uint32_t days = 0;
  if (!date.empty() && !(absl::ConsumeSuffix(&date, "d") && absl::SimpleAtoi(date, &days))) {
    return std::nullopt;
  }
  absl::Duration rest;
  if (lower.contains('t') && (!absl::ParseDuration(time, &rest) || rest < absl::ZeroDuration() ||
                              rest > absl::Hours(INT32_MAX))) {
    return std::nullopt;
  }
  return absl::ToChronoMilliseconds(absl::Hours(24) * days + rest);
}

bool is_start(const Value& value) {
  return value.text == "latest" || value.text == "earliest" || start_duration(value.text);
}

void set_start(GroupConfig& config, const Value& value) {
  if (value.text == "earliest") config.share_start = GroupConfig::Start::earliest;
  if (const auto duration = start_duration(value.text)) {
    config.share_start = GroupConfig::Start::by_duration;
    config.share_start_duration = *duration;
  }
}

bool is_dead_letter_stream(const Value& value) {
  return value.text.empty() || (check_stream_name(value.text) && !value.text.starts_with("__"));
}

const ConfigTable<GroupConfig>& group_table() {
  static const Allowed session{100, 1'800'000};
  static const Allowed heartbeat{10, 1'800'000};
  static const Allowed paced{.least = 0, .most = 0, .wanted = "0, since Weir paces itself"};
  // clang-format off
  static const ConfigTable<GroupConfig> configs("group", {
    {{"consumer.session.timeout.ms", int32, "45000", "group.consumer.session.timeout.ms",
      "A member of a server-assigned group is removed after this much silence."},
     session, [](GroupConfig& to, const Value& value) { to.consumer.session_timeout = value.duration(); }},
    {{"consumer.heartbeat.interval.ms", int32, "5000", "group.consumer.heartbeat.interval.ms",
      "How often such a member reports."},
     heartbeat, [](GroupConfig& to, const Value& value) { to.consumer.heartbeat_interval = value.duration(); }},
    {{"consumer.assignment.interval.ms", int32, "0", "group.consumer.assignment.interval.ms",
      "Fixed: the server paces assignments itself."}, paced},

    {{"share.session.timeout.ms", int32, "45000", "group.share.session.timeout.ms",
      "A member of a share group is removed after this much silence."},
     session, [](GroupConfig& to, const Value& value) { to.share.session_timeout = value.duration(); }},
    {{"share.heartbeat.interval.ms", int32, "5000", "group.share.heartbeat.interval.ms",
      "How often such a member reports."},
     heartbeat, [](GroupConfig& to, const Value& value) { to.share.heartbeat_interval = value.duration(); }},
    {{"share.assignment.interval.ms", int32, "0", "group.share.assignment.interval.ms",
      "Fixed: the server paces assignments itself."}, paced},
    {{"share.auto.offset.reset", string, "latest", "",
      "Where a share group starts in a partition that is new to it."},
     {.holds = is_start, .wanted = "latest, earliest, or a duration as in by_duration:PT1H30M"}, set_start},
    {{"share.isolation.level", string, "read_uncommitted", "",
      "With read_committed, records of open and aborted transactions are not delivered."},
     one_of({"read_uncommitted", "read_committed"}),
     [](GroupConfig& to, const Value& value) { to.share_reads_committed = value.text == "read_committed"; }},
    {{"share.record.lock.duration.ms", int32, "30000", "group.share.record.lock.duration.ms",
      "How long a member holds a record before it is delivered again."},
     {100, 3'600'000}, [](GroupConfig& to, const Value& value) { to.share_lock_duration = value.duration(); }},
    {{"share.renew.acknowledge.enable", boolean, "true", "",
      "Whether a member may renew its lock on a record."},
     {}, [](GroupConfig& to, const Value& value) { to.share_allows_renewal = value.integer != 0; }},
    {{"share.delivery.count.limit", int32, "5", "group.share.delivery.count.limit",
      "The most deliveries of one record."},
     {1, 1'000}, [](GroupConfig& to, const Value& value) { to.share_delivery_limit = static_cast<int32_t>(value.integer); }},
    {{"share.partition.max.record.locks", int32, "2000", "group.share.partition.max.record.locks",
      "The most records of a partition that are in flight."},
     {1, 100'000}, [](GroupConfig& to, const Value& value) { to.share_max_locks = static_cast<int32_t>(value.integer); }},
    {{"errors.deadletterqueue.topic.name", string, "", "",
      "The stream for records that are rejected or exhaust their deliveries."},
     {.holds = is_dead_letter_stream, .wanted = "a stream's name that does not begin with __"},
     [](GroupConfig& to, const Value& value) { to.dead_letter_stream = value.text; }},
    {{"errors.deadletterqueue.copy.record.enable", boolean, "true", "",
      "Whether a dead letter carries the record's key, value and headers."},
     {}, [](GroupConfig& to, const Value& value) { to.dead_letter_copies_record = value.integer != 0; }},
  });
  // clang-format on
  return configs;
}

Status check(const GroupConfig::Liveness& liveness, std::string_view kind) {
  if (liveness.heartbeat_interval < liveness.session_timeout) return {};
  return fail(ErrorCode::invalid_config,
              "{0}.heartbeat.interval.ms is {1} and {0}.session.timeout.ms is {2}; make the "
              "interval the shorter",
              kind, liveness.heartbeat_interval.count(), liveness.session_timeout.count());
}

}  // namespace

std::span<const ConfigDescription> group_configs() { return group_table().descriptions(); }

Result<GroupConfig> reconfigure(const GroupConfig& from, const Reconfiguration& change) {
  WEIR_LET(config, group_table().reconfigure(from, change));
  WEIR_TRY(check(config.consumer, "consumer"));
  WEIR_TRY(check(config.share, "share"));
  return std::move(config);
}

}  // namespace weir::catalog
