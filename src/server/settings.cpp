#include "server/settings.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "s3/url.hpp"
#include "server/config_file.hpp"
#include "server/machine.hpp"
#include "server/units.hpp"

namespace weir::server {
namespace {

constexpr size_t least_memory_bytes = 64 * mib;
constexpr unsigned most_shards = 256;

/// How the text of a setting becomes its field in `Settings`.
struct Value {
  std::string placeholder;
  std::string default_text;
  std::function<Status(std::string_view)> assign;
};

struct Definition {
  std::string name;
  std::string help;
  Value value;
};

template <typename Field, typename Parse>
Value parsed(std::string placeholder, std::string default_text, Field& field, Parse parse) {
  return {std::move(placeholder), std::move(default_text),
          [&field, parse](std::string_view text) -> Status {
            WEIR_LET(value, parse(text));
            field = static_cast<Field>(value);
            return {};
          }};
}

template <typename Integer>
Value count(Integer& field, uint64_t most) {
  return parsed("N", std::to_string(field), field, std::bind_back(parse_count, 1, most));
}

Value size(size_t& field, uint64_t least, uint64_t most) {
  return parsed("SIZE", format_size(field), field, std::bind_back(parse_size, least, most));
}

Value address(net::Address& field) {
  return parsed("HOST:PORT", field.to_string(), field, net::Address::parse);
}

Result<std::string> parse_directory(std::string_view text) {
  if (text.empty()) return fail(ErrorCode::invalid_argument, "the path is empty; name a directory");
  if (!text.contains("://")) return std::string(text);
  return fail(ErrorCode::unsupported,
              "give a path; the only URL is s3://bucket/prefix, for --tier2");
}

Result<std::string> parse_tier2(std::string_view text) {
  if (!s3::Url::has_scheme(text)) return parse_directory(text);
  WEIR_TRY(s3::Url::parse(text));
  return std::string(text);
}

Result<net::Address> parse_advertised(std::string_view text) {
  const auto is_of_host = [](char letter) {
    return absl::ascii_isalnum(letter) || std::string_view(".-_:").contains(letter);
  };
  const bool has_port = text.contains("]:") || std::ranges::count(text, ':') == 1;
  auto parsed = net::Address::parse(has_port ? std::string(text) : fmt::format("{}:0", text));
  if (parsed && std::ranges::all_of(parsed->host, is_of_host)) return parsed;
  return fail(ErrorCode::invalid_argument,
              "'{}' is not a host; write it like weir.example.com or 192.0.2.7:19092", text);
}

Result<bool> parse_switch(std::string_view text) {
  if (bool on = false; absl::SimpleAtob(text, &on)) return on;
  return fail(ErrorCode::invalid_argument, "'{}' is neither true nor false", text);
}

Result<log::Level> parse_level(std::string_view text) {
  constexpr std::array<std::string_view, 4> names = {"debug", "info", "warning", "error"};
  const auto* const found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<log::Level>(found - names.begin());
  return fail(ErrorCode::invalid_argument, "'{}' is not debug, info, warning or error", text);
}

Result<Duration> parse_age(std::string_view text) {
  WEIR_LET(age, parse_duration(text));
  if (age >= std::chrono::milliseconds(10)) return age;
  return fail(ErrorCode::invalid_argument, "{} is too short; choose 10ms or more", text);
}

/// Every setting, bound to its field of `settings`.
std::vector<Definition> definitions(Settings& settings) {
  streams::Options& storage = settings.storage;
  Limits& limits = storage.limits;
  const auto age_minutes = storage.journal_file_age / std::chrono::minutes(1);
  return {
      {"data-dir", "Where the data lives",
       parsed("DIR", storage.data_directory, storage.data_directory, parse_directory)},
      {"tier2", "Where history lives: a directory, or s3://bucket/prefix",
       parsed("DIR|URL", "a folder in the data directory", storage.tier2_directory, parse_tier2)},
      {"local-storage", "Local disk for the journal's backlog and the cache of S3",
       size(storage.local_storage_bytes, 16 * mib, 1024 * kib * gib)},
      {"kafka-listen", "The Kafka protocol's address", address(settings.kafka_listen)},
      {"sql-listen", "The Postgres protocol's address", address(settings.sql_listen)},
      {"http-listen", "The HTTP address", address(settings.http_listen)},
      {"advertise", "The host that clients are told, and Kafka's port if that is mapped",
       parsed("HOST[:PORT]", "the listen host", settings.advertise, parse_advertised)},
      {"insecure", "Allow addresses beyond loopback, where anyone can read and delete all data",
       parsed("", "off", settings.insecure, parse_switch)},
      {"memory", "One budget for caches, requests and queries",
       parsed("SIZE", "half of the machine or cgroup", settings.memory_bytes,
              std::bind_back(parse_size, least_memory_bytes, 64 * kib * gib))},
      {"shards", "Journals written in parallel, one per core unless set",
       count(storage.shard_count, most_shards)},
      {"default-partitions", "Partitions of a stream created on first use",
       count(storage.default_partitions, INT32_MAX)},
      {"create-on-first-use", "Whether Kafka clients create the topics that they ask for",
       parsed("BOOL", "true", settings.creates_on_first_use, parse_switch)},
      {"log-level", "debug, info, warning or error",
       parsed("LEVEL", "info", settings.log_level, parse_level)},
      {"journal-file-bytes", "A journal file moves to tier 2 at this size",
       size(storage.journal_file_bytes, 64 * kib, gib)},
      {"journal-file-age", "A journal file moves to tier 2 at this age",
       parsed("DURATION", fmt::format("{}m", age_minutes), storage.journal_file_age, parse_age)},
      {"rewrite-interval", "How often retention and compaction run and free disk space",
       parsed("DURATION", fmt::format("{}s", storage.rewrite_interval / std::chrono::seconds(1)),
              storage.rewrite_interval, parse_age)},
      {"regroup-delay", "How long a journal file stays in tier 2 before it is compressed",
       parsed("DURATION", fmt::format("{}s", storage.regroup_delay / std::chrono::seconds(1)),
              storage.regroup_delay, parse_age)},
      {"parquet-after-bytes", "A stream with columns gets Parquet files at this size",
       size(settings.parquet.least_stream_bytes, kib, 1024 * kib * gib)},
      {"parquet-interval", "How often new records are written to Parquet",
       parsed("DURATION", fmt::format("{}s", settings.parquet.interval / std::chrono::seconds(1)),
              settings.parquet.interval, parse_age)},
      {"iceberg-interval", "How often Iceberg tables follow their streams unasked",
       parsed("DURATION", fmt::format("{}s", settings.iceberg.interval / std::chrono::seconds(1)),
              settings.iceberg.interval, parse_age)},
      {"iceberg-snapshot-age", "How long an Iceberg snapshot can be read once it is replaced",
       parsed("DURATION", fmt::format("{}h", settings.iceberg.snapshot_age / std::chrono::hours(1)),
              settings.iceberg.snapshot_age, parse_age)},
      {"disk-reserve-bytes", "Disk held back so that a full server can still delete",
       size(storage.disk_reserve_bytes, mib, 1024 * gib)},
      {"max-batch-bytes", "The largest record batch", size(limits.max_batch_bytes, kib, 256 * mib)},
      {"max-request-bytes", "The largest Kafka request", size(limits.max_request_bytes, kib, gib)},
      {"max-decompressed-bytes", "The largest batch once decompressed",
       size(limits.max_decompressed_bytes, kib, gib)},
      {"max-nesting", "The deepest JSON, Avro or Protobuf that is decoded",
       count(limits.max_nesting, 512)},
      {"max-inferred-columns", "The most columns inferred for a stream",
       count(limits.max_inferred_columns, 30'000)},
      {"max-statement-bytes", "The longest SQL statement",
       size(limits.max_statement_bytes, kib, gib)},
      {"max-schema-bytes", "The longest schema", size(limits.max_schema_bytes, kib, 16 * mib)},
      {"max-partitions", "The most partitions in a stream",
       count(limits.max_partitions, 10'000'000)},
      {"max-metadata-partitions", "The most partitions in a Kafka listing of all topics",
       count(limits.max_metadata_partitions, 50'000'000)},
      {"max-cascade-depth", "How deep triggers may set each other off",
       count(settings.tables.max_cascade_depth, 200)},
      {"max-transaction-time", "How long an event's transaction, or a call of a routine, may run",
       parsed("DURATION",
              fmt::format("{}s", settings.tables.max_transaction_time / std::chrono::seconds(1)),
              settings.tables.max_transaction_time,
              [](std::string_view text) {
                return parse_age(text).transform([](Duration time) {
                  return std::chrono::floor<std::chrono::milliseconds>(time);
                });
              })},
  };
}

/// A setting's text, and where it came from, for messages.
struct Given {
  std::string text;
  std::string source;
};

std::optional<Given> from_flag_or_variable(const Flags& flags, const std::string& name) {
  if (const auto flag = flags.find(name); flag != flags.end()) {
    return Given{flag->second, "--" + name};
  }
  std::string variable = "WEIR_" + absl::AsciiStrToUpper(name);
  std::ranges::replace(variable, '-', '_');
  if (const char* const text = std::getenv(variable.c_str())) return Given{text, variable};
  return std::nullopt;
}

Result<std::map<std::string, Given>> from_file(const std::string& path,
                                               const std::vector<Definition>& known) {
  WEIR_LET(entries, read_config_file(path));
  std::map<std::string, Given> given;
  for (const ConfigEntry& entry : entries) {
    const std::string source = fmt::format("{} line {}: {}", path, entry.line, entry.key);
    std::string name = entry.key;
    std::ranges::replace(name, '_', '-');
    if (!std::ranges::contains(known, name, &Definition::name)) {
      return fail(ErrorCode::invalid_argument,
                  "{} is not a setting; `weir serve --help` lists them", source);
    }
    if (!given.emplace(name, Given{entry.value, source}).second) {
      return fail(ErrorCode::invalid_argument, "{} is set twice; keep one", source);
    }
  }
  return given;
}

Status check_together(const Settings& settings) {
  const Limits& limits = settings.storage.limits;
  if (settings.storage.default_partitions > limits.max_partitions) {
    return fail(ErrorCode::invalid_argument,
                "--default-partitions is above --max-partitions, which is {}; change either",
                limits.max_partitions);
  }
  const size_t largest_bytes = MemoryBudget(settings.memory_bytes).largest_wait_bytes();
  if (limits.max_batch_bytes > largest_bytes) {
    return fail(ErrorCode::invalid_argument,
                "--max-batch-bytes is above the {} that --memory has room for; change either",
                format_size(largest_bytes));
  }
  return {};
}

}  // namespace

Settings::Settings()
    : memory_bytes(std::max(usable_memory_bytes() / 2 / mib * mib, least_memory_bytes)),
      storage{.data_directory = "./weir-data",
              .shard_count = std::min(usable_cores(), most_shards)} {}

std::vector<FlagDescription> describe_flags() {
  Settings defaults;
  std::vector<FlagDescription> flags = {{"config", "FILE", "A TOML file of settings"}};
  for (const auto& [name, help, value] : definitions(defaults)) {
    flags.push_back({name, value.placeholder, fmt::format("{} [{}]", help, value.default_text)});
  }
  return flags;
}

Result<Settings> resolve_settings(const Flags& flags) {
  Settings settings;
  const std::vector<Definition> known = definitions(settings);
  std::map<std::string, Given> in_file;
  if (const auto path = from_flag_or_variable(flags, "config")) {
    WEIR_LET(read, from_file(path->text, known));
    in_file = std::move(read);
  }
  for (const Definition& definition : known) {
    std::optional<Given> given = from_flag_or_variable(flags, definition.name);
    if (!given && in_file.contains(definition.name)) given = in_file.at(definition.name);
    if (!given) continue;
    if (const Status assigned = definition.value.assign(given->text); !assigned) {
      return fail(assigned.error().code, "{}: {}", given->source, assigned.error().message);
    }
  }
  WEIR_TRY(check_together(settings));
  return settings;
}

}  // namespace weir::server
