#include <fmt/format.h>

#include <array>

#include "cli/admin.hpp"
#include "cli/share_offsets.hpp"

namespace weir::cli {
namespace {

using OffsetsByStream = std::map<std::string, Offsets>;

struct Group {
  bool is_share = false;
  OffsetsByStream committed;
};

Result<std::optional<Group>> find_group(Admin& admin, const std::string& name) {
  WEIR_LET(rows, admin.query("SELECT type, stream, partition, committed_offset FROM weir_groups "
                             "WHERE group_id = $1",
                             {name}));
  if (PQntuples(rows.get()) == 0) return std::nullopt;
  Group group{.is_share = PQgetvalue(rows.get(), 0, 0) == std::string_view("share")};
  for (int row = 0; row < PQntuples(rows.get()); ++row) {
    if (PQgetisnull(rows.get(), row, 3) != 0) continue;
    const auto text = [&](int column) { return PQgetvalue(rows.get(), row, column); };
    group.committed[text(1)][std::stoi(text(2))] = std::stoll(text(3));
  }
  return group;
}

Status check_group_result(std::string_view action, const rd_kafka_group_result_t& result) {
  const rd_kafka_error_t* const error = rd_kafka_group_result_error(&result);
  WEIR_TRY(check(action, rd_kafka_error_code(error), rd_kafka_error_string(error)));
  return check(action, rd_kafka_group_result_partitions(&result));
}

Status alter_consumer_offsets(Admin& admin, std::string_view action, const std::string& group,
                              const OffsetsByStream& targets) {
  for (const auto& [stream, offsets] : targets) {
    const Owned<rd_kafka_AlterConsumerGroupOffsets_t, rd_kafka_AlterConsumerGroupOffsets_destroy>
        change(
            rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), list_of(stream, offsets).get()));
    WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
      rd_kafka_AlterConsumerGroupOffsets(kafka, std::array{change.get()}.data(), 1, how, answers);
    }));
    WEIR_TRY(check_group_result(
        action, only_result(event, rd_kafka_AlterConsumerGroupOffsets_result_groups)));
  }
  return {};
}

Status delete_consumer_offsets(Admin& admin, std::string_view action, const std::string& group,
                               const PartitionList& partitions) {
  const Owned<rd_kafka_DeleteConsumerGroupOffsets_t, rd_kafka_DeleteConsumerGroupOffsets_destroy>
      deletion(rd_kafka_DeleteConsumerGroupOffsets_new(group.c_str(), partitions.get()));
  WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
    rd_kafka_DeleteConsumerGroupOffsets(kafka, std::array{deletion.get()}.data(), 1, how, answers);
  }));
  return check_group_result(action,
                            only_result(event, rd_kafka_DeleteConsumerGroupOffsets_result_groups));
}

Table moves(Group group, const OffsetsByStream& targets) {
  Table table({{"stream", Table::Type::text},
               {"partition", Table::Type::number},
               {"previous_offset", Table::Type::number},
               {"offset", Table::Type::number}});
  for (const auto& [stream, offsets] : targets) {
    const Offsets& committed = group.committed[stream];
    for (const auto& [partition, offset] : offsets) {
      std::optional<std::string> previous;
      if (committed.contains(partition)) previous = std::to_string(committed.at(partition));
      table.add({stream, std::to_string(partition), previous, std::to_string(offset)});
    }
  }
  return table;
}

}  // namespace

Status list_groups(Admin& admin, const AdminOptions& /*options*/) {
  WEIR_LET(rows, admin.query("SELECT group_id, type, state, member_count, "
                             "list_sort(list_distinct(list(stream))) AS streams, sum(lag) AS lag "
                             "FROM weir_groups GROUP BY ALL ORDER BY group_id"));
  admin.print(rows);
  return {};
}

Status describe_group(Admin& admin, const AdminOptions& options) {
  WEIR_LET(rows, admin.query("FROM weir_groups WHERE group_id = $1 ORDER BY stream, partition",
                             {options.group}));
  if (PQntuples(rows.get()) == 0) {
    return check(fmt::format("describe group '{}'", options.group),
                 RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND);
  }
  admin.print(rows);
  return {};
}

Status reset_group(Admin& admin, const AdminOptions& options) {
  const std::string action = fmt::format("reset group '{}'", options.group);
  WEIR_LET(found, find_group(admin, options.group));
  if (!found && !options.creates) {
    return fail(ErrorCode::not_found,
                "cannot {}: there is no such group; to make it, name a --stream and add "
                "`--create consumer` or `--create share`",
                action);
  }
  const Group group = found.value_or(Group{.is_share = options.creates == GroupKind::share});
  if (options.creates && group.is_share != (options.creates == GroupKind::share)) {
    return fail(ErrorCode::invalid_argument, "cannot {}: it exists as another kind of group",
                action);
  }
  OffsetsByStream targets = group.committed;
  if (!options.stream.empty()) targets = {{options.stream, {}}};
  if (targets.empty()) {
    return fail(ErrorCode::not_found,
                "cannot {}: it has no offsets; name a --stream to give it some", action);
  }
  for (auto& [stream, offsets] : targets) {
    WEIR_LET(range, admin.find_range(stream, options.partition, options.position));
    offsets = std::move(range.starts);
  }
  if (!options.dry_run) {
    WEIR_TRY(group.is_share
                 ? alter_share_offsets(admin.server().kafka, action, options.group, targets)
                 : alter_consumer_offsets(admin, action, options.group, targets));
  }
  admin.print(moves(group, targets).rows());
  return {};
}

Status delete_group(Admin& admin, const AdminOptions& options) {
  const std::string action = fmt::format("delete group '{}'", options.group);
  const Owned<rd_kafka_DeleteGroup_t, rd_kafka_DeleteGroup_destroy> deletion(
      rd_kafka_DeleteGroup_new(options.group.c_str()));
  WEIR_LET(event, admin.call(action, [&](auto* kafka, auto* how, auto* answers) {
    rd_kafka_DeleteGroups(kafka, std::array{deletion.get()}.data(), 1, how, answers);
  }));
  WEIR_TRY(check_group_result(action, only_result(event, rd_kafka_DeleteGroups_result_groups)));
  admin.print_line(fmt::format("deleted group '{}'", options.group));
  return {};
}

Status delete_offsets(Admin& admin, const AdminOptions& options) {
  const std::string what =
      fmt::format("the offsets of group '{}' in '{}'", options.group, options.stream);
  const std::string action = "delete " + what;
  WEIR_LET(group, find_group(admin, options.group));
  if (!group) return check(action, RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND);
  Offsets& offsets = group->committed[options.stream];
  if (options.partition) {
    if (group->is_share) {
      return fail(ErrorCode::unsupported,
                  "cannot {}: a share group's go for a whole stream; leave out --partition",
                  action);
    }
    std::erase_if(offsets, [&](const auto& entry) { return entry.first != options.partition; });
  }
  if (offsets.empty()) return fail(ErrorCode::not_found, "cannot {}: it has none there", action);
  WEIR_TRY(group->is_share
               ? delete_share_offsets(admin.server().kafka, action, options.group, options.stream)
               : delete_consumer_offsets(admin, action, options.group,
                                         list_of(options.stream, offsets)));
  admin.print_line("deleted " + what);
  return {};
}

}  // namespace weir::cli
