#include "iceberg/metadata.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <ranges>

#include "http/message.hpp"

namespace weir::iceberg {
namespace {

constexpr std::array<std::string_view, 4> operation_names{"append", "replace", "overwrite",
                                                          "delete"};

/// Engines write files before they learn that the catalog refuses them, and their maintenance
/// deletes files without asking it. Both must keep out of tier 2.
constexpr std::string_view table_properties =
    R"({"gc.enabled":"false","write.data.path":"read-only://write-to-the-stream-instead",)"
    R"("write.metadata.path":"read-only://write-to-the-stream-instead"})";

/// Version 8, whose other bits are the maker's to choose.
std::string table_uuid(uint64_t cluster_id, StreamId stream) {
  return fmt::format("{:08x}-{:04x}-8{:03x}-8{:03x}-{:012x}", cluster_id >> 32,
                     cluster_id >> 16 & 0xffff, cluster_id >> 4 & 0xfff, stream.value >> 48 & 0xfff,
                     stream.value & 0xffff'ffff'ffff);
}

std::string summary_json(const Snapshot& snapshot) {
  const Turnover& data = snapshot.data;
  const Turnover& deletes = snapshot.deletes;
  std::string summary =
      fmt::format(R"({{"operation":"{}")", operation_names[std::to_underlying(snapshot.operation)]);
  const auto put = [&](std::string_view name, int64_t count) {
    if (count > 0 || name.starts_with("total"))
      summary += fmt::format(R"(,"{}":"{}")", name, count);
  };
  put("added-data-files", data.added.files);
  put("deleted-data-files", data.removed.files);
  put("total-data-files", data.total.files);
  put("added-records", data.added.rows);
  put("deleted-records", data.removed.rows);
  put("total-records", data.total.rows);
  put("added-delete-files", deletes.added.files);
  put("removed-delete-files", deletes.removed.files);
  put("total-delete-files", deletes.total.files);
  put("added-position-deletes", deletes.added.rows);
  put("removed-position-deletes", deletes.removed.rows);
  put("total-position-deletes", deletes.total.rows);
  put("total-equality-deletes", 0);
  put("added-files-size", data.added.size_bytes + deletes.added.size_bytes);
  put("removed-files-size", data.removed.size_bytes + deletes.removed.size_bytes);
  put("total-files-size", data.total.size_bytes + deletes.total.size_bytes);
  return summary + "}";
}

std::string snapshot_json(const Site& site, const Snapshot& snapshot) {
  const std::string parent = snapshot.parent == SnapshotId()
                                 ? ""
                                 : fmt::format(R"("parent-snapshot-id":{},)", snapshot.parent);
  return fmt::format(R"({{"snapshot-id":{},{}"sequence-number":{},"timestamp-ms":{},)"
                     R"("schema-id":{},"manifest-list":{},"summary":{}}})",
                     snapshot.id, parent, snapshot.sequence, snapshot.time, snapshot.schema_id,
                     http::quoted(site.locate(snapshot.manifest_list)), summary_json(snapshot));
}

std::string log_entry_json(const Snapshot& snapshot) {
  return fmt::format(R"({{"snapshot-id":{},"timestamp-ms":{}}})", snapshot.id, snapshot.time);
}

template <typename Items, typename ToJson>
std::string array_json(const Items& items, ToJson to_json) {
  return fmt::format("[{}]", fmt::join(items | std::views::transform(to_json), ","));
}

}  // namespace

std::string schema_json(const Schema& schema) {
  return fmt::format(R"({{"type":"struct","schema-id":{},"fields":{}}})", schema.id,
                     schema.fields_json);
}

std::string metadata_json(const Site& site, uint64_t cluster_id, const Table& table) {
  const std::string current =
      table.snapshots.empty()
          ? R"("refs":{})"
          : fmt::format(R"("current-snapshot-id":{0},)"
                        R"("refs":{{"main":{{"snapshot-id":{0},"type":"branch"}}}})",
                        table.snapshots.back().id);
  return fmt::format(
      R"({{"format-version":2,"table-uuid":"{}","location":{},"last-sequence-number":{},)"
      R"("last-updated-ms":{},"last-column-id":{},"current-schema-id":{},"schemas":{},)"
      R"("default-spec-id":0,"partition-specs":[{{"spec-id":0,"fields":[]}}],)"
      R"("last-partition-id":999,"default-sort-order-id":0,)"
      R"("sort-orders":[{{"order-id":0,"fields":[]}}],"properties":{},)"
      R"({},"snapshots":{},"snapshot-log":{},"metadata-log":[]}})",
      table_uuid(cluster_id, site.stream), http::quoted(table.location), table.last_sequence,
      table.updated, table.last_column_id, table.schemas.back().id,
      array_json(table.schemas, schema_json), table_properties, current,
      array_json(table.snapshots, [&](const Snapshot& one) { return snapshot_json(site, one); }),
      array_json(table.snapshots, log_entry_json));
}

}  // namespace weir::iceberg
