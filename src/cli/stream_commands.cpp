#include <fmt/format.h>

#include <array>

#include "catalog/catalog.hpp"
#include "cli/admin.hpp"

namespace weir::cli {
namespace {

/// Runs one of Weir's own statements, which take no parameters, on the stream of exactly this name.
Status run_on(Admin& admin, std::string_view verb, const std::string& stream,
              std::string_view option = {}) {
  // A legal name has no character that could end a string.
  WEIR_TRY(catalog::check_stream_name(stream));
  WEIR_TRY(admin.query(fmt::format("{} '{}' {}", verb, stream, option)));
  return {};
}

Status check_topic_result(std::string_view action, const rd_kafka_topic_result_t& result) {
  return check(action, rd_kafka_topic_result_error(&result),
               rd_kafka_topic_result_error_string(&result));
}

std::string count_partitions(int64_t count) {
  return fmt::format("{} partition{}", count, count == 1 ? "" : "s");
}

/// librdkafka takes no more, whatever the server does.
Status check_partition_count(std::string_view action, int64_t count) {
  constexpr int64_t most = 100'000;
  if (count <= most) return {};
  return fail(ErrorCode::invalid_partition_count,
              "cannot {}: it would have {} partitions, and this command allows {}", action, count,
              most);
}

/// Refuses a position that would empty a partition without saying so.
Status check_trim(Admin& admin, std::string_view action, const AdminOptions& options,
                  const Range& kept) {
  using Kind = StartPosition::Kind;
  const auto [kind, value] = options.position;
  WEIR_LET(held, admin.find_range(options.stream, options.partition));
  for (const auto& [partition, end] : kept.ends) {
    if (kind == Kind::offset && end < value) {
      return fail(ErrorCode::offset_out_of_range,
                  "cannot {}: partition {} ends at offset {}; name a --partition, or an offset "
                  "that every partition has",
                  action, partition, end);
    }
    const bool empties = kept.starts.at(partition) == end && held.starts[partition] < end;
    if (kind == Kind::time && empties && !options.allows_empty && !options.dry_run) {
      return fail(ErrorCode::invalid_argument,
                  "cannot {}: no record of partition {} has so late a timestamp; add "
                  "--allow-empty to delete them all",
                  action, partition);
    }
  }
  return {};
}

}  // namespace

Status list_streams(Admin& admin, const AdminOptions& options) {
  const bool is_table = options.format == ResultFormat::table;
  const char* const columns = !is_table         ? "*"
                              : options.deleted ? "name, partitions, dropped_at, purge_at"
                                                : "name, partitions, offsets, bytes, "
                                                  "cleanup_policy, retention";
  WEIR_LET(rows,
           admin.query(
               fmt::format("SELECT {} FROM weir_streams WHERE state = $1 "
                           "AND prefix(name, $2) ORDER BY name, dropped_at {}",
                           columns, options.limit ? fmt::format("LIMIT {}", *options.limit) : ""),
               {options.deleted ? "dropped" : "live", options.prefix}));
  admin.print(rows);
  return {};
}

Status describe_stream(Admin& admin, const AdminOptions& options) {
  const bool is_table = options.format == ResultFormat::table;
  const std::string partitions =
      "SELECT * EXCLUDE (stream) FROM weir_partitions WHERE stream = $1 ORDER BY partition";
  const std::string columns =
      fmt::format("SELECT column_name AS name, column_type AS type FROM (DESCRIBE {})",
                  quote_name(options.stream));
  const std::string nested = fmt::format(
      ", (SELECT list(p ORDER BY partition) FROM ({}) p) AS by_partition"
      ", (SELECT list(c) FROM ({}) c) AS columns",
      partitions, columns);
  WEIR_LET(found,
           admin.query("FROM weir_streams WHERE name = $1 AND state = 'live'", {options.stream}));
  if (PQntuples(found.get()) == 0) {
    return check(fmt::format("describe stream '{}'", options.stream),
                 RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  }
  const char* const in_words = " REPLACE (retention_consumed::text AS retention_consumed)";
  WEIR_LET(summary, admin.query(fmt::format("SELECT * EXCLUDE (state, dropped_at, purge_at){} "
                                            "FROM weir_streams WHERE name = $1 AND state = 'live'",
                                            is_table ? in_words : nested),
                                {options.stream}));
  if (!is_table) {
    admin.print(summary);
    return {};
  }
  for (int column = 0; column < PQnfields(summary.get()); ++column) {
    const std::string_view name = PQfname(summary.get(), column);
    const char* const unset = name == "format" ? "inferred from JSON" : "unlimited";
    const bool is_null = PQgetisnull(summary.get(), 0, column) != 0;
    admin.print_line(
        fmt::format("{:20}{}", name, is_null ? unset : PQgetvalue(summary.get(), 0, column)));
  }
  admin.print_line("");
  WEIR_LET(described, admin.query(columns));
  admin.print(described);
  admin.print_line("");
  WEIR_LET(rows, admin.query(partitions, {options.stream}));
  admin.print(rows);
  return {};
}

Status create_stream(Admin& admin, const AdminOptions& options) {
  const std::string action = fmt::format("create stream '{}'", options.stream);
  WEIR_TRY(check_partition_count(action, options.partition_count.value_or(1)));
  std::array<char, 512> reason{};
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(options.stream.c_str(), options.partition_count.value_or(-1), -1,
                            reason.data(), reason.size()));
  if (!topic) return check(action, RD_KAFKA_RESP_ERR__INVALID_ARG, reason.data());
  for (const auto& [name, value] : options.changes) {
    rd_kafka_NewTopic_set_config(topic.get(), name.c_str(), value.value_or("").c_str());
  }
  WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
    rd_kafka_CreateTopics(kafka, std::array{topic.get()}.data(), 1, how, answers);
  }));
  WEIR_TRY(check_topic_result(action, only_result(event, rd_kafka_CreateTopics_result_topics)));
  admin.print_line(fmt::format("created stream '{}'", options.stream));
  return {};
}

Status delete_stream(Admin& admin, const AdminOptions& options) {
  if (options.purge) {
    // A running producer creates a deleted stream anew, perhaps unknown to the user.
    WEIR_LET(states, admin.query("SELECT DISTINCT state FROM weir_streams WHERE name = $1",
                                 {options.stream}));
    if (PQntuples(states.get()) > 1) {
      return fail(
          ErrorCode::invalid_argument,
          "both a live and a deleted stream are called '{0}'; `weir stream purge {0}` takes "
          "the one deleted last, so to purge the live one, first `weir stream delete {0}`",
          options.stream);
    }
  }
  WEIR_TRY(
      run_on(admin, "DROP STREAM", options.stream,
             fmt::format("{} {}", options.cascade ? "CASCADE" : "", options.purge ? "PURGE" : "")));
  admin.print_line(
      options.purge ? fmt::format("deleted stream '{}' for good", options.stream)
                    : fmt::format("deleted stream '{0}'; `weir stream restore {0}` brings it back",
                                  options.stream));
  return {};
}

Status purge_stream(Admin& admin, const AdminOptions& options) {
  WEIR_TRY(run_on(admin, "PURGE STREAM", options.stream));
  admin.print_line(fmt::format("purged the stream '{}' that was deleted last", options.stream));
  return {};
}

Status restore_stream(Admin& admin, const AdminOptions& options) {
  WEIR_TRY(run_on(admin, "UNDROP STREAM", options.stream));
  admin.print_line(fmt::format("restored stream '{}'", options.stream));
  return {};
}

Status add_partitions(Admin& admin, const AdminOptions& options) {
  const std::string action = fmt::format("add partitions to stream '{}'", options.stream);
  WEIR_LET(range, admin.find_range(options.stream, {}));
  const int64_t total = std::ssize(range.ends) + options.partition_count.value_or(0);
  WEIR_TRY(check_partition_count(action, total));
  std::array<char, 512> reason{};
  const Owned<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> growth(
      rd_kafka_NewPartitions_new(options.stream.c_str(), total, reason.data(), reason.size()));
  if (!growth) return check(action, RD_KAFKA_RESP_ERR__INVALID_ARG, reason.data());
  WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
    rd_kafka_CreatePartitions(kafka, std::array{growth.get()}.data(), 1, how, answers);
  }));
  WEIR_TRY(check_topic_result(action, only_result(event, rd_kafka_CreatePartitions_result_topics)));
  admin.print_line(fmt::format("stream '{}' now has {}", options.stream, count_partitions(total)));
  return {};
}

Status trim_stream(Admin& admin, const AdminOptions& options) {
  const std::string action = fmt::format("trim stream '{}'", options.stream);
  WEIR_LET(range, admin.find_range(options.stream, options.partition, options.position));
  WEIR_TRY(check_trim(admin, action, options, range));
  Table table({{"partition", Table::Type::number}, {"start_offset", Table::Type::number}});
  for (const auto& [partition, start] : range.starts) {
    table.add({std::to_string(partition), std::to_string(start)});
  }
  if (!options.dry_run) {
    const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> deletion(
        rd_kafka_DeleteRecords_new(list_of(options.stream, range.starts).get()));
    WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
      rd_kafka_DeleteRecords(kafka, std::array{deletion.get()}.data(), 1, how, answers);
    }));
    WEIR_TRY(check(action, rd_kafka_DeleteRecords_result_offsets(event.get())));
  }
  admin.print(table.rows());
  return {};
}

Status vacuum(Admin& admin, const AdminOptions& options) {
  const char* const statement = options.full ? "VACUUM FULL" : "VACUUM";
  if (options.stream.empty()) {
    WEIR_TRY(admin.query(statement));
    admin.print_line("vacuumed every stream");
  } else {
    WEIR_TRY(run_on(admin, statement, options.stream));
    admin.print_line(fmt::format("vacuumed stream '{}'", options.stream));
  }
  return {};
}

}  // namespace weir::cli
