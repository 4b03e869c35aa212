#include "iceberg/publisher.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "iceberg/metadata.hpp"
#include "iceberg/publication.hpp"
#include "iceberg/snapshots.hpp"

namespace weir::iceberg {
namespace {

/// Whether engines can read the current snapshot's own files. The builder sees to the data files.
Result<bool> is_whole(const Site& site, const Table& table, Care care) {
  if (table.location != site.locate(folder)) return false;
  for (const std::string& object : table.current_objects()) {
    const Status found = care == Care::usual ? site.store.size(object).transform([](uint64_t) {})
                                             : site.get(object).transform([](const Bytes&) {});
    if (found) continue;
    if (!is_lost(found.error())) return std::unexpected(found.error());
    log::warning("iceberg_table_restarted", {{"error", found.error().message}});
    return false;
  }
  return true;
}

/// Each manifest holds a copy of the schema that it was written under.
bool has_earlier_schema(const Table& table) {
  const auto is_earlier = [&](const auto& holder) {
    return holder.schema_id != table.schemas.back().id;
  };
  return std::ranges::any_of(table.manifests, is_earlier) ||
         (!table.snapshots.empty() && is_earlier(table.snapshots.back()));
}

/// Lets snapshots expire, and commits the table if it differs from the stored one.
Status save(const Publisher& publisher, TenantId tenant, StreamId stream, const Stored& stored,
            Table& table, Timestamp horizon) {
  const Site site = publisher.directory.site(stream);
  expire(table, horizon);
  if (table.metadata.empty() ||
      publisher.metadata_of(stream, table) != publisher.metadata_of(stream, stored.table)) {
    table.updated = std::max(site.runtime.wall_time(), table.updated);
    if (!table.snapshots.empty()) {
      table.updated = std::max(table.updated, table.snapshots.back().time);
    }
    // A server that starts from tier 2 alone may find the log naming the earlier table.
    for (const std::string& object : {table.metadata, stored.object}) {
      if (!object.empty() && table.updated > horizon) {
        table.retired_metadata.emplace_back(object, table.updated);
      }
    }
    WEIR_LET(object, site.put("metadata.json", publisher.metadata_of(stream, table)));
    table.metadata = std::move(object);
  }
  if (encode_table(table) == encode_table(stored.table)) return {};
  return publisher.directory.commit(tenant, stream, stored, table);
}

}  // namespace

Result<Table> Publisher::publish(const streams::StreamHandle& given, const Stored& stored,
                                 Care care, const Cancelled& is_cancelled) const {
  // It keeps the files from being deleted until the table names them.
  WEIR_LET(built,
           sources.builder.bring_up_to_date(given, lake_builder::Depth::complete, is_cancelled));
  // It may have got other configs or more partitions meanwhile.
  const streams::StreamHandle stream = sources.streams.find({given->tenant}, given->id);
  if (!stream) return fail(ErrorCode::unknown_stream, "stream '{}' was dropped", given->name);
  if (built.present.schema.columns.empty()) {
    WEIR_TRY(directory.remove(stream->id, stored));
    return fail(ErrorCode::unknown_stream,
                "stream '{}' has no columns, so it is no table; give it a schema, or JSON records",
                stream->name);
  }
  const Site site = directory.site(stream->id);
  Table table = stored.table;
  WEIR_LET(whole, is_whole(site, table, care));
  if (!whole) start_over(table, site.runtime.wall_time());
  table.location = site.locate(folder);
  WEIR_TRY(follow_stream(sources, site, stream, built, table, is_cancelled));
  if (care == Care::scrubbed && has_earlier_schema(table)) {
    start_over(table, site.runtime.wall_time());
    WEIR_TRY(follow_stream(sources, site, stream, built, table, is_cancelled));
  }
  WEIR_TRY(save(*this, stream->tenant, stream->id, stored, table,
                care == Care::scrubbed ? Timestamp::max() : horizon()));
  return table;
}

Status Publisher::tidy(TenantId tenant, StreamId stream, const Stored& stored) const {
  if (stored.object.empty()) return directory.remove(stream, stored);
  Table table = stored.table;
  return save(*this, tenant, stream, stored, table, horizon());
}

Timestamp Publisher::horizon() const {
  return sources.streams.runtime().wall_time() + -(snapshot_age / std::chrono::milliseconds(1));
}

std::string Publisher::metadata_of(StreamId stream, const Table& table) const {
  return metadata_json(directory.site(stream), sources.streams.cluster_id(), table);
}

}  // namespace weir::iceberg
