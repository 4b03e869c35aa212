#include "iceberg/manifests.hpp"

#include <fmt/format.h>

#include "avro/wire.hpp"
#include "iceberg/metadata.hpp"

namespace weir::iceberg {
namespace {

using avro::write_long;
using avro::write_sized;

enum class EntryStatus : uint8_t { existing = 0, added = 1, deleted = 2 };

std::string required_field(int id, std::string_view name, std::string_view type) {
  return fmt::format(R"({{"name":"{}","type":{},"field-id":{}}})", name, type, id);
}

std::string optional_field(int id, std::string_view name, std::string_view type) {
  return fmt::format(R"({{"name":"{}","type":["null",{}],"default":null,"field-id":{}}})", name,
                     type, id);
}

std::string record_type(std::string_view name, std::initializer_list<std::string> fields) {
  std::string list;
  for (const std::string& field : fields) list += (list.empty() ? "" : ",") + field;
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, list);
}

constexpr std::string_view avro_int = R"("int")";
constexpr std::string_view avro_long = R"("long")";
constexpr std::string_view avro_bytes = R"("bytes")";
constexpr std::string_view avro_string = R"("string")";

/// From field ids to values. The value's own id follows the key's.
std::string map_field(int id, std::string_view name, int key_id, std::string_view value_type) {
  const std::string pair = record_type(
      fmt::format("k{}_v{}", key_id, key_id + 1),
      {required_field(key_id, "key", avro_int), required_field(key_id + 1, "value", value_type)});
  return optional_field(id, name,
                        fmt::format(R"({{"type":"array","logicalType":"map","items":{}}})", pair));
}

std::string entry_type() {
  const std::string file =
      record_type("r2", {required_field(134, "content", avro_int),
                         required_field(100, "file_path", avro_string),
                         required_field(101, "file_format", avro_string),
                         required_field(102, "partition", record_type("r102", {})),
                         required_field(103, "record_count", avro_long),
                         required_field(104, "file_size_in_bytes", avro_long),
                         map_field(109, "value_counts", 119, avro_long),
                         map_field(110, "null_value_counts", 121, avro_long),
                         map_field(137, "nan_value_counts", 138, avro_long),
                         map_field(125, "lower_bounds", 126, avro_bytes),
                         map_field(128, "upper_bounds", 129, avro_bytes)});
  return record_type(
      "manifest_entry",
      {required_field(0, "status", avro_int), optional_field(1, "snapshot_id", avro_long),
       optional_field(3, "sequence_number", avro_long),
       optional_field(4, "file_sequence_number", avro_long), required_field(2, "data_file", file)});
}

std::string list_type() {
  return record_type("manifest_file", {required_field(500, "manifest_path", avro_string),
                                       required_field(501, "manifest_length", avro_long),
                                       required_field(502, "partition_spec_id", avro_int),
                                       required_field(517, "content", avro_int),
                                       required_field(515, "sequence_number", avro_long),
                                       required_field(516, "min_sequence_number", avro_long),
                                       required_field(503, "added_snapshot_id", avro_long),
                                       required_field(504, "added_files_count", avro_int),
                                       required_field(505, "existing_files_count", avro_int),
                                       required_field(506, "deleted_files_count", avro_int),
                                       required_field(512, "added_rows_count", avro_long),
                                       required_field(513, "existing_rows_count", avro_long),
                                       required_field(514, "deleted_rows_count", avro_long)});
}

/// An Avro object container with one uncompressed block.
Bytes container(Runtime& runtime, const std::map<std::string, std::string>& properties,
                size_t record_count, ByteView records) {
  Bytes marker(2 * sizeof(uint64_t), '\0');
  store_big_endian(marker.data(), runtime.random());
  store_big_endian(marker.data() + sizeof(uint64_t), runtime.random());

  Bytes file = "Obj\1";
  write_long(std::ssize(properties), file);
  for (const auto& [key, value] : properties) {
    write_sized(key, file);
    write_sized(value, file);
  }
  write_long(0, file);
  file += marker;
  if (record_count == 0) return file;
  write_long(static_cast<int64_t>(record_count), file);
  write_sized(records, file);
  return file + marker;
}

/// The second branch of a union with null.
void write_presence(Bytes& to) { write_long(1, to); }

template <typename Value>
void write_map(const std::map<int32_t, Value>& map, Bytes& to) {
  write_presence(to);
  if (!map.empty()) write_long(std::ssize(map), to);
  for (const auto& [id, value] : map) {
    write_long(id, to);
    if constexpr (std::is_integral_v<Value>) {
      write_long(value, to);
    } else {
      write_sized(value, to);
    }
  }
  write_long(0, to);
}

void write_entry(const Site& site, const Manifest& manifest, EntryStatus status, const File& file,
                 const Metrics& metrics, Bytes& to) {
  write_long(std::to_underlying(status), to);
  const SnapshotId snapshot = status == EntryStatus::deleted ? manifest.snapshot : file.snapshot;
  for (const int64_t number : {snapshot.value, file.sequence.value, file.sequence.value}) {
    write_presence(to);
    write_long(number, to);
  }
  write_long(std::to_underlying(manifest.content), to);
  write_sized(site.locate(file.object), to);
  write_sized("PARQUET", to);
  write_long(file.rows, to);
  write_long(file.size_bytes, to);
  write_map(metrics.value_counts, to);
  write_map(metrics.null_counts, to);
  write_map(metrics.nan_counts, to);
  write_map(metrics.lower_bounds, to);
  write_map(metrics.upper_bounds, to);
}

/// Equal bounds on the path tell engines that the deletes are those of one data file.
Metrics metrics_of_deletes(const Site& site, const File& file) {
  const std::map<int32_t, Bytes> path{{delete_path_id, site.locate(file.target)}};
  return {.lower_bounds = path, .upper_bounds = path};
}

}  // namespace

Result<Bytes> encode_manifest(const Site& site, const Schema& schema, const Manifest& manifest,
                              std::span<const File> removed, const Measure& measure) {
  const bool has_data = manifest.content == Content::data;
  Bytes entries;
  for (const File& file : manifest.files) {
    WEIR_LET(metrics, has_data ? measure(file) : metrics_of_deletes(site, file));
    const bool is_added = file.snapshot == manifest.snapshot;
    write_entry(site, manifest, is_added ? EntryStatus::added : EntryStatus::existing, file,
                metrics, entries);
  }
  for (const File& file : removed) {
    write_entry(site, manifest, EntryStatus::deleted, file, {}, entries);
  }
  return container(site.runtime,
                   {{"avro.codec", "null"},
                    {"avro.schema", entry_type()},
                    {"content", has_data ? "data" : "deletes"},
                    {"format-version", "2"},
                    {"partition-spec", "[]"},
                    {"partition-spec-id", "0"},
                    {"schema", schema_json(schema)},
                    {"schema-id", std::to_string(schema.id)}},
                   manifest.files.size() + removed.size(), entries);
}

Bytes encode_manifest_list(const Site& site, const Snapshot& snapshot,
                           std::span<const Manifest> manifests) {
  constexpr int64_t partition_spec = 0;
  Bytes records;
  for (const Manifest& manifest : manifests) {
    Tally added;
    Tally existing;
    Sequence least = manifest.sequence;
    for (const File& file : manifest.files) {
      (file.snapshot == manifest.snapshot ? added : existing).add(file);
      least = std::min(least, file.sequence);
    }
    write_sized(site.locate(manifest.object), records);
    for (const int64_t number :
         {manifest.size_bytes, partition_spec, int64_t{std::to_underlying(manifest.content)},
          manifest.sequence.value, least.value, manifest.snapshot.value, added.files,
          existing.files, manifest.removed_files, added.rows, existing.rows,
          manifest.removed_rows}) {
      write_long(number, records);
    }
  }
  return container(site.runtime,
                   {{"avro.codec", "null"},
                    {"avro.schema", list_type()},
                    {"format-version", "2"},
                    {"sequence-number", std::to_string(snapshot.sequence.value)},
                    {"snapshot-id", std::to_string(snapshot.id.value)}},
                   manifests.size(), records);
}

}  // namespace weir::iceberg
