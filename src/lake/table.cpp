#include "lake/table.hpp"

#include <algorithm>

namespace weir::lake {

std::optional<size_t> File::place_of(int32_t id) const {
  const auto found = std::ranges::find(column_ids, id);
  if (found == column_ids.end()) return std::nullopt;
  return static_cast<size_t>(found - column_ids.begin());
}

bool Present::accepts(const File& file) const {
  return !file.is_damaged && file.schema_version >= schema.usable_since &&
         (file.is_regular || file.schema_version >= schema.decoded_alike_since) &&
         (file.registry_size < 0 || file.registry_size == registry_size);
}

bool Present::is_revised(const Table& table, const File& file, const Run& run) const {
  const LogicalTime known = std::max(file.cut, table.progress.checked);
  const shard::OffsetRange kept = kept_of(run);
  return kept.first < kept.end && std::ranges::any_of(
                                      revisions[static_cast<size_t>(run.partition.value)],
                                      [&](const shard::Revision& revision) {
                                        return revision.time > known &&
                                               revision.offsets.overlaps(kept);
                                      });
}

shard::OffsetRange Present::kept_of(const Run& run) const {
  const Offset first = firsts[static_cast<size_t>(run.partition.value)];
  return {std::clamp(first, run.offsets.first, run.offsets.end), run.offsets.end};
}

std::vector<UsableRun> usable_runs(const Table& table, const Present& present) {
  std::vector<UsableRun> usable;
  for (const FileHandle& file : table.files) {
    if (file->visible_at > present.cut || !present.accepts(*file)) continue;
    for (const Run& run : file->runs) {
      // The reader may have looked the stream up before it got more partitions.
      if (std::cmp_greater_equal(run.partition.value, present.firsts.size())) break;
      const shard::OffsetRange kept = present.kept_of(run);
      if (kept.first == kept.end || present.is_revised(table, *file, run)) continue;
      usable.push_back({file.get(), &run, kept});
    }
  }
  std::ranges::sort(usable, {}, [](const UsableRun& one) {
    return std::pair(one.run->partition, one.offsets.first);
  });
  return usable;
}

}  // namespace weir::lake
