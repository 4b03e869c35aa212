#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>

#include "lake/fields.hpp"
#include "shard/requests.hpp"

namespace weir::lake {

/// Consecutive rows of one row group: every committed record of some offsets, in their order.
struct Run {
  PartitionId partition;
  shard::OffsetRange offsets;
  record::TimestampRange timestamps;
  uint32_t row_group = 0;
  /// Counted from the start of the file.
  uint64_t first_row = 0;
  /// Never zero.
  uint32_t rows = 0;
  /// Of those, how many have an `_error`.
  uint32_t undecodable = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.partition, self.offsets.first, self.offsets.end, self.timestamps.least,
          self.timestamps.greatest, self.row_group, self.first_row, self.rows, self.undecodable);
  }
};

/// An object of the folder `lake`, which never changes.
struct Object {
  /// In the store, with its folder.
  std::string name;
  uint64_t size_bytes = 0;
  /// The bytes from here on have this checksum, and hold those of the rest.
  uint64_t tail_position = 0;
  uint32_t tail_checksum = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.name, self.size_bytes, self.tail_position, self.tail_checksum);
  }
};

/// A Parquet file. Its object is not deleted while a handle of it lives.
struct File {
  Object object;
  /// It reflects the revisions up to this time.
  LogicalTime cut;
  /// A cut from this time on sees all of its rows.
  LogicalTime visible_at;
  uint32_t schema_version = 0;
  /// Of its columns in their order: the stream's, then the system's.
  std::vector<int32_t> column_ids;
  /// Sorted by partition and offset.
  std::vector<Run> runs;
  /// Every record decodes, and none has a field that the schema lacked.
  bool is_regular = false;
  /// If a record names a schema that the registry did not have, how many it had. Otherwise -1.
  int64_t registry_size = -1;

  /// Set once it is found damaged or missing, which has it built again.
  mutable std::atomic<bool> is_damaged = false;

  [[nodiscard]] uint64_t rows() const { return runs.back().first_row + runs.back().rows; }
  /// Which of its columns has the id, if any does.
  [[nodiscard]] std::optional<size_t> place_of(int32_t id) const;
  [[nodiscard]] std::optional<size_t> place_of(SystemField system) const {
    return place_of(std::to_underlying(system));
  }

  void fields(this auto& self, auto& visit) {
    visit(self.object, self.cut, self.visible_at, self.schema_version, self.column_ids, self.runs,
          self.is_regular, self.registry_size);
  }
};
using FileHandle = std::shared_ptr<const File>;

/// What the log says of a stream, its files aside.
struct Progress {
  TenantId tenant;
  /// Columns' names may be taken from records, so the schema is in an object of its own.
  std::string schema_object;
  uint32_t schema_version = 0;
  int32_t next_id = first_column_id;
  /// By partition. Every committed record below is in exactly one run, unless it is trimmed.
  std::vector<Offset> ends;
  /// No revision up to this time has touched any of the files since it was built.
  LogicalTime checked;

  void fields(this auto& self, auto& visit) {
    visit(self.tenant, self.schema_object, self.schema_version, self.next_id, self.ends,
          self.checked);
  }
};

/// A stream's files at one moment. Immutable.
struct Table {
  StreamId stream;
  Progress progress;
  /// By `visible_at`.
  std::vector<FileHandle> files;
};
using TableHandle = std::shared_ptr<const Table>;

/// How a stream stands for one reader.
struct Present {
  LogicalTime cut;
  /// Its columns are the reader's, in the same order.
  Schema schema;
  int64_t registry_size = 0;
  /// By partition.
  std::vector<Offset> firsts;
  std::vector<std::vector<shard::Revision>> revisions;

  /// False if the file is damaged, or its records would not decode as they did.
  [[nodiscard]] bool accepts(const File& file) const;
  /// Whether an accepted file gives one of the schema's columns. If it then has no column with that
  /// id, every value is NULL.
  [[nodiscard]] static bool knows(const File& file, const Field& column) {
    return file.schema_version >= column.known_since;
  }
  /// Whether some of the run's records may have been erased or compacted away.
  [[nodiscard]] bool is_revised(const Table& table, const File& file, const Run& run) const;
  /// The run's offsets that are not trimmed.
  [[nodiscard]] shard::OffsetRange kept_of(const Run& run) const;
};

struct UsableRun {
  const File* file = nullptr;
  const Run* run = nullptr;
  /// The run's rows below these have been trimmed.
  shard::OffsetRange offsets;
};

/// The runs that give exactly what decoding their records would, for the columns that their files
/// know. They are sorted by partition and offset, do not overlap, and live as long as the table.
[[nodiscard]] std::vector<UsableRun> usable_runs(const Table& table, const Present& present);

}  // namespace weir::lake
