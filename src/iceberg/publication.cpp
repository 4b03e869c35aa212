#include "iceberg/publication.hpp"

#include <algorithm>

#include "iceberg/columns.hpp"
#include "iceberg/deletes.hpp"
#include "iceberg/snapshots.hpp"
#include "lake/lake.hpp"

namespace weir::iceberg {
namespace {

Basis basis_of(const streams::Stream& stream, const lake_builder::Built& built) {
  Basis basis{.starts = built.present.firsts,
              .ends = built.table->progress.ends,
              .rules = hiding_rules(stream),
              .revised = last_revision(built.present.revisions)};
  // Rules compare values, which another schema may read differently.
  if (!basis.rules.empty()) basis.rules += std::to_string(built.present.schema.version);
  for (const lake::FileHandle& file : built.table->files) {
    basis.files = fold(basis.files, crc32c(file->object.name));
  }
  return basis;
}

class Publication {
 public:
  Publication(const Sources& sources, const Site& site, const streams::StreamHandle& stream,
              const lake_builder::Built& built, Table& table)
      : sources_(sources),
        site_(site),
        stream_(stream),
        built_(built),
        table_(table),
        basis_(basis_of(*stream, built)) {
    for (const lake::FileHandle& file : built.table->files) files_[file->object.name] = file;
  }

  Status run(const Cancelled& is_cancelled) {
    follow_columns();
    if (basis_ == table_.basis) return {};
    WEIR_LET(deletes, deletes_now(is_cancelled));
    WEIR_TRY(add_snapshots(deletes));
    // Compaction cannot be told from erasure, whose rows time travel must not bring back.
    if (basis_.revised != table_.basis.revised) unlist_past(table_);
    table_.basis = basis_;
    return {};
  }

 private:
  void follow_columns() {
    std::string fields = fields_json(built_.present.schema.columns);
    table_.last_column_id = std::max(table_.last_column_id, built_.present.schema.next_id - 1);
    if (!table_.schemas.empty() && table_.schemas.back().fields_json == fields) return;
    const int32_t id = table_.schemas.empty() ? 0 : table_.schemas.back().id + 1;
    table_.schemas.emplace_back(id, std::move(fields));
  }

  /// Whether nothing but later records can have changed which of the published rows are shown.
  [[nodiscard]] bool has_only_grown() const {
    const Basis& before = table_.basis;
    return basis_.starts == before.starts && basis_.revised == before.revised &&
           basis_.rules == before.rules;
  }

  Result<Deletes> deletes_now(const Cancelled& is_cancelled) {
    Deletes earlier;
    for (const File& file : table_.files(Content::deletes)) earlier[file.target] = file;
    const bool has_rules = !basis_.rules.empty();
    const bool keeps_earlier = !has_rules && has_only_grown();
    Deletes kept;
    std::vector<lake::FileHandle> in_doubt;
    for (const lake::FileHandle& file : built_.table->files) {
      if (const auto found = earlier.find(file->object.name);
          keeps_earlier && found != earlier.end()) {
        kept.insert(*found);
      } else if (has_rules || has_lost_rows(built_, *file)) {
        in_doubt.push_back(file);
      }
    }
    if (in_doubt.empty()) return kept;
    WEIR_LET(found,
             find_deletes(sources_, site_, stream_, built_, in_doubt, earlier, is_cancelled));
    kept.merge(found);
    return kept;
  }

  [[nodiscard]] Offset published_end(PartitionId partition) const {
    const auto index = static_cast<size_t>(partition.value);
    return index < table_.basis.ends.size() ? table_.basis.ends[index] : Offset(0);
  }

  /// Incremental readers take only snapshots that append, and pass over those that replace. So what
  /// has happened to the published records gets a snapshot of its own, before the new ones come.
  Status add_snapshots(const Deletes& deletes) {
    Contents all;
    Contents old;
    bool can_part = !table_.snapshots.empty();
    for (const lake::FileHandle& file : built_.table->files) {
      const bool has_old = std::ranges::any_of(file->runs, [&](const lake::Run& run) {
        return run.offsets.first < published_end(run.partition);
      });
      const bool has_new = std::ranges::any_of(file->runs, [&](const lake::Run& run) {
        return run.offsets.end > published_end(run.partition);
      });
      can_part &= !(has_old && has_new);
      add(*file, deletes, all);
      if (has_old) add(*file, deletes, old);
    }
    const Measure measure = [this](const File& file) -> Result<Metrics> {
      WEIR_LET(opened, sources_.lake.open_file(files_.at(file.object)));
      return metrics_of(*opened, built_.present.schema.columns);
    };
    const Timestamp now = site_.runtime.wall_time();
    const bool keeps_rows = can_part && reads_as_before(old);
    // Rows that new records hide must not be missing from a snapshot that lacks those records.
    if (keeps_rows || (can_part && basis_.rules.empty())) {
      WEIR_TRY(add_snapshot(site_, table_, old, keeps_rows, now + -1, measure));
    }
    return add_snapshot(site_, table_, all, false, now, measure);
  }

  /// Later records only ever hide rows, so the same count means the same rows.
  [[nodiscard]] bool reads_as_before(const Contents& old) const {
    const Snapshot& last = table_.snapshots.back();
    return has_only_grown() && old.shown_rows() == last.data.total.rows - last.deletes.total.rows;
  }

  static void add(const lake::File& file, const Deletes& deletes, Contents& to) {
    const auto rows = static_cast<int64_t>(file.rows());
    if (const auto found = deletes.find(file.object.name); found != deletes.end()) {
      if (found->second.rows == rows) return;
      to.deletes.push_back(found->second);
    }
    to.data.emplace_back(file.object.name, static_cast<int64_t>(file.object.size_bytes), rows);
  }

  const Sources& sources_;
  const Site& site_;
  const streams::StreamHandle& stream_;
  const lake_builder::Built& built_;
  Table& table_;
  const Basis basis_;
  std::map<std::string, lake::FileHandle> files_;
};

}  // namespace

LogicalTime last_revision(std::span<const std::vector<streams::Revision>> revisions) {
  LogicalTime last;
  for (const std::vector<streams::Revision>& of_partition : revisions) {
    if (!of_partition.empty()) last = std::max(last, of_partition.back().time);
  }
  return last;
}

Status follow_stream(const Sources& sources, const Site& site, const streams::StreamHandle& stream,
                     const lake_builder::Built& built, Table& table,
                     const Cancelled& is_cancelled) {
  return Publication(sources, site, stream, built, table).run(is_cancelled);
}

}  // namespace weir::iceberg
