#include "sql_streams/portions.hpp"

#include <algorithm>

#include "sql_streams/parquet_history.hpp"
#include "sql_streams/visibility.hpp"

namespace weir::sql_streams {
namespace {

/// A row group is decompressed whole, at about this many rows for the cost of decoding one record.
constexpr double rows_per_record = 32;
constexpr size_t least_shared_visits = 3;

using GroupPlace = std::tuple<Offset, const lake::File*, uint32_t>;

GroupPlace place_of_group(const lake::UsableRun& usable) {
  return {usable.file->runs.front().offsets.first, usable.file, usable.run->row_group};
}

class Division {
 public:
  Division(const ScanPlan& plan, ParquetHistory* parquet, std::vector<streams::Holding> held)
      : plan_(plan), parquet_(parquet), held_(std::move(held)) {}

  void add(PartitionId partition, streams::OffsetRange wanted) {
    if (partition < plan_.bounds.first_partition || partition > plan_.bounds.last_partition ||
        std::cmp_greater_equal(partition.value, held_.size())) {
      return;
    }
    wanted = common_part(common_part(wanted, plan_.bounds.selection.offsets), held_in(partition));
    if (wanted.first >= wanted.end) return;
    if (parquet_ != nullptr) {
      for (lake::UsableRun usable : parquet_->runs_from(partition, wanted.first)) {
        if (usable.offsets.first >= wanted.end) break;
        usable.offsets = common_part(usable.offsets, wanted);
        add_raw({partition, {wanted.first, usable.offsets.first}});
        add_stored(usable);
        wanted.first = usable.offsets.end;
      }
    }
    add_raw({partition, wanted});
  }

  std::vector<Portion> finish() {
    if (!plan_.is_unordered && plan_.purpose != ScanPlan::Purpose::runs) share_groups();
    for (Portion& portion : portions_) {
      if (!portion.stored.empty() && !is_worth_a_row_group(portion, *parquet_)) {
        portion.stored.clear();
      }
    }
    if (plan_.is_unordered) {
      // A file at a time, so that each is opened once.
      std::ranges::stable_sort(portions_, {}, [](const Portion& portion) {
        return portion.stored.empty() ? GroupPlace(Offset::max(), nullptr, 0)
                                      : place_of_group(portion.stored.front());
      });
    }
    return std::move(portions_);
  }

 private:
  [[nodiscard]] const streams::Holding& held_in(PartitionId partition) const {
    return held_[static_cast<size_t>(partition.value)];
  }

  void share_groups() {
    std::map<GroupPlace, std::vector<Portion*>> visits;
    for (Portion& portion : portions_) {
      const auto decodes = [](const lake::UsableRun& one) { return one.run->undecodable == 0; };
      if (portion.stored.empty() || !std::ranges::all_of(portion.stored, decodes)) continue;
      visits[place_of_group(portion.stored.front())].push_back(&portion);
    }
    for (const auto& [place, portions] : visits) {
      if (portions.size() < least_shared_visits) continue;
      const auto group = std::make_shared<SharedGroup>();
      for (Portion* const portion : portions) {
        std::ranges::copy(portion->stored, std::back_inserter(group->runs));
        portion->shared_group = group;
      }
    }
  }

  /// Cuts the run by the partition's mean size of a record. The index would do better, but it
  /// answers only for all partitions at once, and that of old offsets has to be fetched.
  void add_raw(const HistoryRun& run) {
    const streams::Holding& held = held_in(run.partition);
    // A batch that lies across a cut is read twice, so these are larger than the usual slice.
    const auto count = static_cast<int64_t>(held.bytes / (2 * usual_slice_bytes));
    const int64_t step = (held.end - held.first) / std::max<int64_t>(count, 1) + 1;
    for (Offset first = run.offsets.first; first < run.offsets.end; first = first + step) {
      portions_.push_back(
          {.runs = {{run.partition, {first, std::min(first + step, run.offsets.end)}}}});
    }
  }

  void add_stored(const lake::UsableRun& usable) {
    const lake::Run& run = *usable.run;
    if (!plan_.bounds.selection.timestamps.overlaps(run.timestamps)) return;
    if (plan_.hides_rows() && plan_.visibility->latest) {
      const auto latest = plan_.visibility->latest->narrow(run.partition, usable.offsets);
      if (latest.first >= latest.end) return;
    }
    // A row group with several partitions is read once, unless other rows must come between.
    const auto [known, is_new] = groups_.try_emplace(place_of_group(usable));
    if (is_new || (!plan_.is_unordered && known->second + 1 != portions_.size()) ||
        portions_[known->second].stored.back().run->first_row >= run.first_row) {
      known->second = portions_.size();
      portions_.emplace_back();
    }
    portions_[known->second].runs.push_back({run.partition, usable.offsets});
    portions_[known->second].stored.push_back(usable);
  }

  const ScanPlan& plan_;
  ParquetHistory* const parquet_;
  const std::vector<streams::Holding> held_;
  std::vector<Portion> portions_;
  /// The last portion of each row group.
  std::map<GroupPlace, size_t> groups_;
};

}  // namespace

bool is_worth_a_row_group(const Portion& portion, const ParquetHistory& parquet) {
  double rows = 0;
  bool is_whole = true;
  for (const auto& [file, run, offsets] : portion.stored) {
    rows += run->rows * static_cast<double>(offsets.end - offsets.first) /
            static_cast<double>(run->offsets.end - run->offsets.first);
    is_whole &= offsets == run->offsets;
  }
  return (is_whole && !parquet.wants_values()) ||
         rows * rows_per_record >= static_cast<double>(rows_in_group_of(portion.stored.front()));
}

Result<std::vector<Portion>> divide_history(const ScanPlan& plan, ParquetHistory* parquet) {
  WEIR_LET(held, plan.table.source().held());
  const auto partitions = static_cast<int32_t>(held.size());
  Division division(plan, parquet, std::move(held));
  if (plan.purpose == ScanPlan::Purpose::runs) {
    for (const HistoryRun& run : plan.runs) division.add(run.partition, run.offsets);
  } else {
    for (int32_t index = 0; index < partitions; ++index) division.add(PartitionId(index), {});
  }
  return division.finish();
}

}  // namespace weir::sql_streams
