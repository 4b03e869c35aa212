#include "iceberg/snapshots.hpp"

#include <algorithm>

namespace weir::iceberg {
namespace {

constexpr size_t max_manifest_files = 256;
constexpr size_t max_snapshots = 2000;
constexpr size_t max_retired = 100'000;
constexpr size_t max_retired_metadata = 200;

std::set<std::string> objects_of(const std::vector<File>& files) {
  std::set<std::string> objects;
  for (const File& file : files) objects.insert(file.object);
  return objects;
}

/// Brings the manifests of one kind of content to a new snapshot.
class ManifestUpdate {
 public:
  ManifestUpdate(const Site& site, Table& table, const Snapshot& snapshot, Content content)
      : site_(site), table_(table), snapshot_(snapshot), content_(content) {}

  Result<Turnover> run(const std::vector<File>& wanted, const Measure& measure) {
    Turnover turnover;
    const std::set<std::string> present = objects_of(table_.files(content_));
    for (File file : wanted) {
      turnover.total.add(file);
      if (present.contains(file.object)) continue;
      turnover.added.add(file);
      file.snapshot = snapshot_.id;
      file.sequence = snapshot_.sequence;
      pending_.push_back(std::move(file));
    }
    reopen_manifests(objects_of(wanted));
    for (const File& file : removed_) turnover.removed.add(file);
    // Old files seldom change, so they are kept together.
    std::ranges::stable_sort(pending_, {}, &File::sequence);
    std::span<const File> rest = pending_;
    for (; rest.size() > max_manifest_files; rest = rest.subspan(max_manifest_files)) {
      WEIR_TRY(write(rest.first(max_manifest_files), {}, measure));
    }
    if (!rest.empty() || !removed_.empty()) WEIR_TRY(write(rest, removed_, measure));
    return turnover;
  }

 private:
  /// Takes apart those that lose a file, and those no larger than what is being written anyway. So
  /// there are few, and an entry is written again only as often as its manifest doubles.
  void reopen_manifests(const std::set<std::string>& wanted) {
    const auto is_wanted = [&](const File& file) { return wanted.contains(file.object); };
    for (size_t index = table_.manifests.size(); index-- > 0;) {
      const Manifest& manifest = table_.manifests[index];
      const size_t count = manifest.files.size();
      const bool is_small = count <= pending_.size() && 2 * count <= max_manifest_files;
      if (manifest.content != content_) continue;
      if (!is_small && std::ranges::all_of(manifest.files, is_wanted)) continue;
      for (const File& file : manifest.files) {
        (is_wanted(file) ? pending_ : removed_).push_back(file);
        if (!is_wanted(file)) table_.retired.emplace_back(file.object, snapshot_.time);
      }
      table_.retired.emplace_back(manifest.object, snapshot_.time);
      table_.manifests.erase(table_.manifests.begin() + static_cast<ptrdiff_t>(index));
    }
  }

  Status write(std::span<const File> files, std::span<const File> removed, const Measure& measure) {
    Manifest manifest{.content = content_,
                      .snapshot = snapshot_.id,
                      .sequence = snapshot_.sequence,
                      .schema_id = snapshot_.schema_id,
                      .files = {files.begin(), files.end()},
                      .removed_files = std::ssize(removed)};
    for (const File& file : removed) manifest.removed_rows += file.rows;
    WEIR_LET(bytes, encode_manifest(site_, table_.schemas.back(), manifest, removed, measure));
    WEIR_LET(object, site_.put("manifest.avro", bytes));
    manifest.object = std::move(object);
    manifest.size_bytes = std::ssize(bytes);
    table_.manifests.push_back(std::move(manifest));
    return {};
  }

  const Site& site_;
  Table& table_;
  const Snapshot& snapshot_;
  const Content content_;
  std::vector<File> pending_;
  std::vector<File> removed_;
};

Operation operation_of(const Snapshot& snapshot, bool keeps_rows) {
  const Turnover& data = snapshot.data;
  const Turnover& deletes = snapshot.deletes;
  if (keeps_rows) return Operation::replace;
  if (data.removed.files + deletes.added.files + deletes.removed.files == 0) {
    return Operation::append;
  }
  return data.added.files == 0 ? Operation::remove : Operation::overwrite;
}

/// Leaves the newest snapshots, and the schemas that they or the table have.
void keep_snapshots(Table& table, size_t count) {
  if (table.snapshots.size() > count) {
    table.snapshots.erase(table.snapshots.begin(),
                          table.snapshots.end() - static_cast<ptrdiff_t>(count));
  }
  if (table.schemas.empty()) return;
  std::erase_if(table.schemas, [&, current = table.schemas.back().id](const Schema& schema) {
    return schema.id != current &&
           !std::ranges::contains(table.snapshots, schema.id, &Snapshot::schema_id);
  });
}

}  // namespace

int64_t Contents::shown_rows() const {
  int64_t rows = 0;
  for (const File& file : data) rows += file.rows;
  for (const File& file : deletes) rows -= file.rows;
  return rows;
}

Status add_snapshot(const Site& site, Table& table, const Contents& contents, bool keeps_rows,
                    Timestamp time, const Measure& measure) {
  if (objects_of(contents.data) == objects_of(table.files(Content::data)) &&
      objects_of(contents.deletes) == objects_of(table.files(Content::deletes))) {
    return {};
  }
  // Within 53 bits, since people pass these ids through tools whose numbers are doubles.
  Snapshot snapshot{.id = SnapshotId(static_cast<int64_t>(site.runtime.random() >> 12) + 1),
                    .sequence = table.last_sequence + 1,
                    .time = time,
                    .schema_id = table.schemas.back().id};
  if (!table.snapshots.empty()) {
    const Snapshot& parent = table.snapshots.back();
    snapshot.parent = parent.id;
    snapshot.time = std::max(time, parent.time + 1);
    table.retired.emplace_back(parent.manifest_list, snapshot.time);
  }
  WEIR_LET(data, ManifestUpdate(site, table, snapshot, Content::data).run(contents.data, measure));
  WEIR_LET(deletes,
           ManifestUpdate(site, table, snapshot, Content::deletes).run(contents.deletes, measure));
  snapshot.data = data;
  snapshot.deletes = deletes;
  snapshot.operation = operation_of(snapshot, keeps_rows);
  WEIR_LET(list, site.put("list.avro", encode_manifest_list(site, snapshot, table.manifests)));
  snapshot.manifest_list = std::move(list);
  table.last_sequence = snapshot.sequence;
  table.snapshots.push_back(std::move(snapshot));
  return {};
}

void start_over(Table& table, Timestamp now) {
  for (const std::string& object : table.current_objects()) table.retired.emplace_back(object, now);
  for (const File& file : table.files(Content::data)) table.retired.emplace_back(file.object, now);
  table.metadata.clear();
  table.manifests.clear();
  table.basis = {};
  keep_snapshots(table, 0);
}

void unlist_past(Table& table) { keep_snapshots(table, 1); }

void expire(Table& table, Timestamp horizon) {
  if (table.snapshots.size() > max_snapshots) {
    horizon = std::max(horizon, table.snapshots[table.snapshots.size() - max_snapshots].time);
  }
  if (table.retired.size() > max_retired) {
    horizon = std::max(horizon, table.retired[table.retired.size() - max_retired].since);
  }
  // A snapshot is replaced by the next one, at whose time its objects were retired.
  const auto recent = std::ranges::count_if(
      table.snapshots, [&](const Snapshot& snapshot) { return snapshot.time > horizon; });
  keep_snapshots(table, static_cast<size_t>(recent) + 1);

  const auto is_due = [&](const Retired& old) { return old.since <= horizon; };
  std::erase_if(table.retired, is_due);
  std::vector<Retired>& metadata = table.retired_metadata;
  std::erase_if(metadata, is_due);
  if (metadata.size() > max_retired_metadata) {
    metadata.erase(metadata.begin(), metadata.end() - max_retired_metadata);
  }
}

Timestamp oldest_retirement(const Table& table) {
  Timestamp oldest = Timestamp::max();
  for (const auto* list : {&table.retired, &table.retired_metadata}) {
    for (const Retired& old : *list) oldest = std::min(oldest, old.since);
  }
  return oldest;
}

}  // namespace weir::iceberg
