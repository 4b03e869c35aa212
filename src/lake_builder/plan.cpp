#include "lake_builder/plan.hpp"

#include <algorithm>
#include <cmath>

namespace weir::lake_builder {
namespace {

using lake::File;
using lake::FileHandle;

/// A step is one batch of the log, which has a limit.
constexpr size_t most_dropped = 4096;
constexpr size_t most_merged = 256;
/// Records of this many times a file's size usually fit in it.
constexpr size_t usual_shrinkage = 4;
/// Less than this is not worth a thread and a file of its own.
constexpr double least_shared_bytes = 8 * mib;
constexpr size_t least_merged = 4;

std::pair<PartitionId, Offset> start_of(const Span& span) {
  return {span.partition, span.offsets.first};
}

class Planner {
 public:
  Planner(const lake::Table& table, const lake::Present& present, const Goal& goal)
      : table_(table), present_(present), goal_(goal), step_{.ends = table.progress.ends} {
    step_.ends.resize(goal.targets.size());
  }

  Step repair() && {
    if (present_.schema.columns.empty()) return {.dropped = table_.files};
    for (const FileHandle& file : table_.files) {
      if (kept_spans({file}).empty()) {
        if (step_.dropped.size() < most_dropped) step_.dropped.push_back(file);
      } else if (const std::optional<bool> copies = repair_of(*file)) {
        if (step_.tasks.size() < goal_.width) add_task({file}, *copies);
      }
    }
    return std::move(step_);
  }

  Step grow() && {
    if (present_.schema.columns.empty()) return {};
    add_new_records();
    if (step_.is_empty() && goal_.depth != Depth::complete) add_merge(small_files());
    return std::move(step_);
  }

 private:
  /// How much of `Goal::file_bytes` it took to write.
  [[nodiscard]] uint64_t weight_of(const File& file) const {
    return file.object.size_bytes + file.runs.back().row_group * goal_.footer_bytes;
  }

  /// Those that need no repair.
  [[nodiscard]] std::vector<FileHandle> small_files() const {
    std::vector<FileHandle> small;
    for (const FileHandle& file : table_.files) {
      if (weight_of(*file) < goal_.file_bytes / 8 && !kept_spans({file}).empty() &&
          !repair_of(*file).has_value() && !is_revised(table_, present_, *file)) {
        small.push_back(file);
      }
    }
    return small;
  }

  /// Whether the file's rows can be copied, if it has to be built again.
  [[nodiscard]] std::optional<bool> repair_of(const File& file) const {
    const auto is_known = [&](const lake::Field& column) {
      return lake::Present::knows(file, column);
    };
    if (!present_.accepts(file) || !std::ranges::all_of(present_.schema.columns, is_known))
      return false;
    // What has happened since the cut is for a later turn.
    if (goal_.depth == Depth::complete || file.cut == present_.cut) return std::nullopt;
    const auto is_lacking = [&](lake::SystemField field) {
      return field != lake::SystemField::commit_time && !file.place_of(field);
    };
    if (std::ranges::any_of(goal_.system_fields, is_lacking)) return false;
    if (is_revised(table_, present_, file)) {
      return goal_.spares_revised ? std::nullopt : std::optional(false);
    }
    const double trimmed = trimmed_share(file);
    const bool has_leftovers = trimmed > 0 || file.schema_version < present_.schema.complete_since;
    if (trimmed > 0.5 || (goal_.depth == Depth::scrubbed && has_leftovers)) return true;
    return std::nullopt;
  }

  [[nodiscard]] double trimmed_share(const File& file) const {
    double rows = 0;
    for (const lake::Run& run : file.runs) {
      rows += run.rows * static_cast<double>(present_.kept_of(run).first - run.offsets.first) /
              static_cast<double>(run.offsets.end - run.offsets.first);
    }
    return rows / static_cast<double>(file.rows());
  }

  [[nodiscard]] std::vector<Span> kept_spans(const std::vector<FileHandle>& files) const {
    std::vector<Span> pieces;
    for (const FileHandle& file : files) {
      for (const lake::Run& run : file->runs) {
        const shard::OffsetRange kept = present_.kept_of(run);
        if (kept.first < kept.end) pieces.push_back({run.partition, kept});
      }
    }
    std::ranges::sort(pieces, {}, start_of);
    std::vector<Span> spans;
    for (const Span& piece : pieces) {
      if (!spans.empty() &&
          start_of(piece) == std::pair(spans.back().partition, spans.back().offsets.end)) {
        spans.back().offsets.end = piece.offsets.end;
      } else {
        spans.push_back(piece);
      }
    }
    return spans;
  }

  void add_task(std::vector<FileHandle> files, bool copies) {
    std::vector<Span> spans = kept_spans(files);
    step_.tasks.push_back({std::move(spans), std::move(files), copies});
  }

  [[nodiscard]] double bytes_per_offset(const Span& span) const {
    return std::max(1.0, goal_.targets[static_cast<size_t>(span.partition.value)].bytes_per_offset);
  }
  [[nodiscard]] double bytes_of(const Span& span) const {
    return bytes_per_offset(span) * static_cast<double>(span.offsets.end - span.offsets.first);
  }

  /// Removes about `bytes` from the start of a span, and at least one offset.
  Span take_from(Span& span, double bytes) const {
    const auto count = static_cast<int64_t>(std::ceil(bytes / bytes_per_offset(span)));
    const Offset end = std::min(span.offsets.first + std::max<int64_t>(count, 1), span.offsets.end);
    return {span.partition, {std::exchange(span.offsets.first, end), end}};
  }

  /// As much as one step can build, from the partitions that are furthest behind.
  std::vector<Span> choose_new_spans(double most_bytes) {
    std::vector<Span> backlog;
    for (size_t index = 0; index < goal_.targets.size(); ++index) {
      const Offset first = std::max(step_.ends[index], present_.firsts[index]);
      if (first >= goal_.targets[index].end) continue;
      backlog.push_back(
          {PartitionId(static_cast<int32_t>(index)), {first, goal_.targets[index].end}});
    }
    std::ranges::sort(backlog, std::greater(), [&](const Span& span) { return bytes_of(span); });
    std::vector<Span> chosen;
    for (Span& span : backlog) {
      if (most_bytes <= 0) break;
      chosen.push_back(take_from(span, most_bytes));
      most_bytes -= bytes_of(chosen.back());
      step_.ends[static_cast<size_t>(span.partition.value)] = chosen.back().offsets.end;
    }
    std::ranges::sort(chosen, {}, start_of);
    return chosen;
  }

  void add_new_records() {
    const auto width = static_cast<double>(goal_.width);
    const auto task_bytes = static_cast<double>(usual_shrinkage * goal_.file_bytes);
    std::vector<Span> spans = choose_new_spans(width * task_bytes);
    double total = 0;
    for (const Span& span : spans) total += bytes_of(span);
    const double count =
        std::clamp(std::floor(total / std::min(least_shared_bytes, task_bytes)), 1.0, width);
    double room = 0;
    for (Span& span : spans) {
      while (span.offsets.first < span.offsets.end) {
        if (room <= 0) {
          step_.tasks.emplace_back();
          room = total / count + 1;
        }
        room -= bytes_of(step_.tasks.back().spans.emplace_back(take_from(span, room)));
      }
    }
  }

  /// Merges neighbours in time, and only so that each row's file at least triples. So a row is
  /// copied a logarithmic number of times, and as few small files are left.
  void add_merge(std::span<const FileHandle> small) {
    for (; small.size() >= least_merged; small = small.subspan(1)) {
      const bool is_published = small.front()->visible_at <= goal_.published;
      uint64_t bytes = 0;
      uint64_t rows = 0;
      uint64_t most_rows = 0;
      size_t count = 0;
      for (size_t index = 0; index < std::min(small.size(), most_merged); ++index) {
        const File& file = *small[index];
        bytes += weight_of(file);
        if (bytes > goal_.file_bytes / 4 * 3 ||
            is_published != (file.visible_at <= goal_.published))
          break;
        rows += file.rows();
        most_rows = std::max(most_rows, file.rows());
        if (rows >= 3 * most_rows) count = index + 1;
      }
      if (count < least_merged) continue;
      return add_task({small.begin(), small.begin() + static_cast<ptrdiff_t>(count)}, true);
    }
  }

  const lake::Table& table_;
  const lake::Present& present_;
  const Goal& goal_;
  Step step_;
};

}  // namespace

bool is_revised(const lake::Table& table, const lake::Present& present, const File& file) {
  return std::ranges::any_of(
      file.runs, [&](const lake::Run& run) { return present.is_revised(table, file, run); });
}

Step next_repair(const lake::Table& table, const lake::Present& present, const Goal& goal) {
  return Planner(table, present, goal).repair();
}

Step next_growth(const lake::Table& table, const lake::Present& present, const Goal& goal) {
  return Planner(table, present, goal).grow();
}

}  // namespace weir::lake_builder
