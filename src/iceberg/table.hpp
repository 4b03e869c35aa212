#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "base/result.hpp"

/// Publishes streams' Parquet files as Iceberg tables, and serves them in a REST catalog.
namespace weir::iceberg {

using SnapshotId = Quantity<struct SnapshotTag, int64_t>;
/// Orders a table's snapshots.
using Sequence = Quantity<struct SequenceTag, int64_t>;

/// The values are Iceberg's.
enum class Content : uint8_t { data = 0, deletes = 1 };

/// A data file, or the position deletes of one.
struct File {
  std::string object;
  int64_t size_bytes = 0;
  int64_t rows = 0;
  /// For deletes: the data file's object, and a hash of the positions.
  std::string target;
  uint64_t digest = 0;
  /// Of the snapshot that added it.
  SnapshotId snapshot;
  Sequence sequence;

  void fields(this auto& self, auto& visit) {
    visit(self.object, self.size_bytes, self.rows, self.target, self.digest, self.snapshot,
          self.sequence);
  }
};

struct Manifest {
  std::string object;
  int64_t size_bytes = 0;
  Content content = Content::data;
  /// Of the snapshot that wrote it.
  SnapshotId snapshot;
  Sequence sequence;
  int32_t schema_id = 0;
  std::vector<File> files;
  /// Of its entries for what that snapshot removed.
  int64_t removed_files = 0;
  int64_t removed_rows = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.object, self.size_bytes, self.content, self.snapshot, self.sequence, self.schema_id,
          self.files, self.removed_files, self.removed_rows);
  }
};

struct Tally {
  int64_t files = 0;
  int64_t rows = 0;
  int64_t size_bytes = 0;

  void add(const File& file) {
    ++files;
    rows += file.rows;
    size_bytes += file.size_bytes;
  }
  void fields(this auto& self, auto& visit) { visit(self.files, self.rows, self.size_bytes); }
};

/// What a snapshot did to the files of one kind of content.
struct Turnover {
  Tally added;
  Tally removed;
  Tally total;

  void fields(this auto& self, auto& visit) { visit(self.added, self.removed, self.total); }
};

enum class Operation : uint8_t { append = 0, replace = 1, overwrite = 2, remove = 3 };

struct Snapshot {
  SnapshotId id;
  /// Zero for the first.
  SnapshotId parent;
  Sequence sequence;
  Timestamp time;
  int32_t schema_id = 0;
  Operation operation = Operation::append;
  std::string manifest_list;
  Turnover data;
  Turnover deletes;

  void fields(this auto& self, auto& visit) {
    visit(self.id, self.parent, self.sequence, self.time, self.schema_id, self.operation,
          self.manifest_list, self.data, self.deletes);
  }
};

struct Schema {
  int32_t id = 0;
  /// The JSON array of its fields.
  std::string fields_json;

  void fields(this auto& self, auto& visit) { visit(self.id, self.fields_json); }
};

/// An object that the table has stopped naming, and that a running query may still read.
struct Retired {
  std::string object;
  Timestamp since;

  void fields(this auto& self, auto& visit) { visit(self.object, self.since); }
};

/// All that decides which rows a table shows.
struct Basis {
  /// For each partition, its first offset, and the end of what the files hold.
  std::vector<Offset> starts;
  std::vector<Offset> ends;
  /// The configs by which records hide each other. Empty if none does.
  std::string rules;
  /// When records were last erased or compacted away.
  LogicalTime revised;
  /// A hash of the files' names. The table leaves out those that have no row to show.
  uint64_t files = 0;

  void fields(this auto& self, auto& visit) {
    visit(self.starts, self.ends, self.rules, self.revised, self.files);
  }
  friend bool operator==(const Basis&, const Basis&) = default;
};

/// All that is known of one stream's table. It is stored as one object, beside Iceberg's own files.
struct Table {
  /// Iceberg's files name each other in full, so they are good only where they were written.
  std::string location;
  std::string metadata;
  Timestamp updated;
  Sequence last_sequence;
  int32_t last_column_id = 0;
  /// In these two the current one comes last.
  std::vector<Schema> schemas;
  std::vector<Snapshot> snapshots;
  /// Of the current snapshot, oldest first.
  std::vector<Manifest> manifests;
  Basis basis;
  std::vector<Retired> retired;
  /// Earlier metadata files and copies of this. Each lists every snapshot, so fewer are kept.
  std::vector<Retired> retired_metadata;

  /// The current snapshot's.
  [[nodiscard]] std::vector<File> files(Content content) const;
  /// What a reader of the current snapshot opens, data files aside.
  [[nodiscard]] std::vector<std::string> current_objects() const;
  /// Every object that must be kept for the table, data files too.
  [[nodiscard]] std::set<std::string> named_objects() const;

  void fields(this auto& self, auto& visit) {
    visit(self.location, self.metadata, self.updated, self.last_sequence, self.last_column_id,
          self.schemas, self.snapshots, self.manifests, self.basis, self.retired,
          self.retired_metadata);
  }
};

/// Adds a number to a hash that is the same on every machine.
[[nodiscard]] constexpr uint64_t fold(uint64_t hash, uint64_t number) {
  hash = (hash + number + 1) * 0x9e37'79b9'7f4a'7c15;
  return hash ^ hash >> 29;
}

[[nodiscard]] Bytes encode_table(const Table& table);
/// `name` is for error messages.
[[nodiscard]] Result<Table> parse_table(ByteView stored, std::string_view name);

}  // namespace weir::iceberg
