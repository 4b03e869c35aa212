#include "lake_builder/housekeeping.hpp"

#include <algorithm>

#include "lake/lake.hpp"

namespace weir::lake_builder {
namespace {

constexpr uint64_t patrol_bytes = 128 * mib;
/// What the request for a file costs, however small that is.
constexpr uint64_t bytes_per_file = 256 * kib;

const std::string& object_name(const lake::FileHandle& file) { return file->object.name; }

}  // namespace

Status Patrol::walk(std::optional<StreamId> only, const Cancelled& is_cancelled) {
  const Result<Pin> place = workshop_.admit(is_cancelled);
  WEIR_TRY(place);
  std::vector<lake::FileHandle> files;
  for (const StreamId stream : only ? std::vector{*only} : workshop_.lake.list()) {
    if (const lake::TableHandle table = workshop_.lake.find(stream)) {
      files.insert(files.end(), table->files.begin(), table->files.end());
    }
  }
  std::ranges::sort(files, {}, object_name);
  std::unique_lock lock(mutex_);
  std::ranges::rotate(files, std::ranges::upper_bound(files, last_checked_, {}, object_name));
  lock.unlock();

  uint64_t bytes = 0;
  for (const lake::FileHandle& file : files) {
    if (is_cancelled()) return given_up();
    if (bytes >= patrol_bytes) break;
    if (file->is_damaged) continue;
    bytes += file->object.size_bytes + bytes_per_file;
    const Status checked = lake::check_file(workshop_.streams.store(), *file);
    if (!file->is_damaged) WEIR_TRY(checked);
    const std::scoped_lock noting(mutex_);
    last_checked_ = file->object.name;
  }
  return {};
}

Status drop_files(Workshop& workshop, const lake::Table& table) {
  // Its field ids must never be given out again.
  const lake::Progress& progress = table.progress;
  const lake::Schema empty{.version = progress.schema_version + 1, .next_id = progress.next_id};
  return workshop.lake.commit({table.stream, {progress.tenant}}, &empty).transform([](auto&&) {});
}

Status remove_if_dropped(Workshop& workshop, Gate& gate, StreamId stream, bool also_restorable,
                         const Cancelled& is_cancelled) {
  const Result<Pin> entered = gate.enter(stream, is_cancelled);
  WEIR_TRY(entered);
  const lake::TableHandle table = workshop.lake.find(stream);
  if (!table) return {};
  const Caller owner{table->progress.tenant};
  const bool is_restorable = workshop.streams.is_restorable(owner, stream);
  if (workshop.streams.find(owner, stream) || (is_restorable && !also_restorable)) return {};
  if (is_restorable) return drop_files(workshop, *table);
  gate.note_published(stream, LogicalTime());
  return workshop.lake.remove(stream);
}

}  // namespace weir::lake_builder
