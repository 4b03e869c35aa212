#include "sql_streams/slice_queue.hpp"

#include <algorithm>
#include <duckdb/planner/filter/constant_filter.hpp>
#include <duckdb/planner/filter/dynamic_filter.hpp>
#include <ranges>

#include "sql_streams/parquet_history.hpp"

namespace weir::sql_streams {
namespace {

using streams::OffsetRange;
using streams::Slice;

Portion portion_of(const Slice& slice, size_t number = 0) {
  return {.runs = {{slice.partition, slice.offsets}}, .number = number};
}

bool is_in_bounds(const ScanPlan& plan, const Slice& slice) {
  const streams::Selection wanted = still_wanted(plan, slice.offsets);
  return slice.partition >= plan.bounds.first_partition &&
         slice.partition <= plan.bounds.last_partition &&
         wanted.offsets.first < wanted.offsets.end &&
         wanted.timestamps.least <= wanted.timestamps.greatest &&
         wanted.timestamps.overlaps(slice.timestamps);
}

class InOrder final : public SliceQueue {
 public:
  explicit InOrder(std::vector<Portion> portions) : portions_(std::move(portions)) {}

  Result<std::optional<Portion>> next() override {
    const size_t index = next_++;
    if (index >= portions_.size()) return std::nullopt;
    portions_[index].number = index;
    return std::move(portions_[index]);
  }
  size_t width() const override { return portions_.size(); }

 private:
  std::vector<Portion> portions_;
  std::atomic<size_t> next_ = 0;
};

/// Goes down the stream's index towards the best rows: it starts from a few large slices, and
/// divides one only when it is the most promising. So the work does not grow with the stream.
class BestFirst final : public SliceQueue {
 public:
  BestFirst(const ScanPlan& plan, uint64_t stored_bytes)
      : plan_(plan),
        ranking_(*plan.ranking),
        stored_bytes_(stored_bytes),
        staged_(plan.table.source().staged_slices()) {}

  Result<std::optional<Portion>> next() override {
    const std::scoped_lock lock(mutex_);
    if (divisions_ == 0) WEIR_TRY(start());
    while (!staged_.empty()) {
      const Slice slice = staged_.back();
      staged_.pop_back();
      if (is_in_bounds(plan_, slice)) return portion_of(slice, given_++);
    }
    while (!candidates_.empty()) {
      const Candidate best = candidates_.back();
      const bool is_wanted = is_in_bounds(plan_, best);
      if (is_wanted && !is_small(best)) {
        WEIR_TRY(divide(take_large()));
        continue;
      }
      candidates_.pop_back();
      if (is_wanted) return give(best);
    }
    return std::nullopt;
  }

  size_t width() const override { return stored_bytes_ / usual_slice_bytes + staged_.size(); }

 private:
  static constexpr uint64_t fan_out = 32;
  static constexpr uint64_t least_piece_bytes = 64 * kib;
  /// A search that goes on for longer has a rare filter, and is best finished in large pieces.
  static constexpr size_t max_divisions = 16;
  /// Rows that come in the wrong order each replace another, so the first portions give their best
  /// end first.
  static constexpr size_t first_portions = 8;
  static constexpr size_t least_first_rows = 32;

  struct Candidate : Slice {
    /// The index has no smaller pieces of it that are worth having.
    bool is_whole = false;
  };

  [[nodiscard]] uint64_t piece_bytes() const {
    if (divisions_ >= max_divisions) return usual_slice_bytes;
    return std::clamp<uint64_t>(given_bytes_ / 4, least_piece_bytes, usual_slice_bytes);
  }
  [[nodiscard]] bool is_small(const Candidate& slice) const {
    return slice.is_whole || slice.bytes <= piece_bytes();
  }

  /// Greater is better. Among equal timestamps, the later offsets rank as the later records.
  [[nodiscard]] std::pair<int64_t, int64_t> promise(const Slice& slice) const {
    const bool by_time = ranking_.column == SystemColumn::timestamp;
    if (ranking_.is_descending) {
      return {by_time ? slice.timestamps.greatest.value : 0, slice.offsets.end.value};
    }
    return {by_time ? ~slice.timestamps.least.value : 0, ~slice.offsets.first.value};
  }

  Status start() {
    const int32_t count = plan_.table.source().stream->partition_count();
    std::vector<Slice> partitions;
    partitions.reserve(count);
    for (int32_t index = 0; index < count; ++index) {
      partitions.push_back({PartitionId(index), {Offset(0), first_staged}, {}, stored_bytes_});
    }
    return divide(std::move(partitions));
  }

  /// Removes the candidates to be divided next. The index answers for all partitions at once, so
  /// once a boundary keeps that cheap, each partition's best goes along with the best of all.
  std::vector<Slice> take_large() {
    const bool takes_all = divisions_ >= max_divisions;
    const bool has_boundary = ranking_.boundary->initialized;
    std::vector<Slice> taken;
    std::vector<Candidate> left;
    std::set<PartitionId> met;
    for (const Candidate& candidate : candidates_ | std::views::reverse) {
      // The caller's choice is taken even if the boundary has just moved past it.
      if (!taken.empty() && !is_in_bounds(plan_, candidate)) continue;
      if (!is_small(candidate) && (takes_all || ((has_boundary || taken.empty()) &&
                                                 met.insert(candidate.partition).second))) {
        taken.push_back(candidate);
      } else {
        left.push_back(candidate);
      }
    }
    candidates_ = std::move(left);
    return taken;
  }

  Status divide(std::vector<Slice> large) {
    const auto end_of = [](const Slice& slice) {
      return std::pair(slice.partition, slice.offsets.end);
    };
    std::ranges::sort(large, {}, end_of);
    OffsetRange span = large.front().offsets;
    uint64_t slice_bytes = piece_bytes();
    for (const Slice& slice : large) {
      span = {std::min(span.first, slice.offsets.first), std::max(span.end, slice.offsets.end)};
      if (divisions_ < max_divisions) slice_bytes = std::max(slice_bytes, slice.bytes / fan_out);
    }
    WEIR_LET(pieces, plan_.table.source().slices(still_wanted(plan_, span), slice_bytes));
    for (const Slice& piece : pieces) {
      auto whole = std::ranges::upper_bound(large, std::pair(piece.partition, piece.offsets.first),
                                            {}, end_of);
      for (; whole != large.end() && whole->partition == piece.partition &&
             whole->offsets.first < piece.offsets.end;
           ++whole) {
        // A piece of twice the size that was asked for is mostly one batch.
        Candidate part{piece, slice_bytes == piece_bytes() || piece.bytes >= 2 * slice_bytes};
        part.offsets = common_part(piece.offsets, whole->offsets);
        candidates_.push_back(part);
      }
    }
    ++divisions_;
    std::ranges::sort(candidates_, {}, [&](const Slice& slice) { return promise(slice); });
    return {};
  }

  Portion give(const Slice& slice) {
    given_bytes_ += slice.bytes;
    const OffsetRange run = common_part(slice.offsets, plan_.bounds.selection.offsets);
    const size_t rows = std::max(ranking_.rows, least_first_rows);
    Portion portion = portion_of({slice.partition, run}, given_++);
    if (given_ > first_portions || std::cmp_less_equal(run.end - run.first, rows)) return portion;
    const auto count = static_cast<int64_t>(rows);
    const Offset middle = ranking_.is_descending ? run.end + -count : run.first + count;
    portion.runs = {{slice.partition, {run.first, middle}}, {slice.partition, {middle, run.end}}};
    portion.is_split = true;
    if (ranking_.is_descending) std::ranges::reverse(portion.runs);
    return portion;
  }

  const ScanPlan& plan_;
  const Ranking& ranking_;
  const uint64_t stored_bytes_;
  std::mutex mutex_;
  std::vector<Slice> staged_;
  /// The best comes last.
  std::vector<Candidate> candidates_;
  size_t divisions_ = 0;
  size_t given_ = 0;
  uint64_t given_bytes_ = 0;
};

/// The best rows are usually in a few batches, which are quicker to read than a row group. A search
/// that goes on takes the whole of each Parquet run that it comes to.
class Widening final : public SliceQueue {
 public:
  Widening(const ScanPlan& plan, std::unique_ptr<SliceQueue> search, ParquetHistory& parquet)
      : plan_(plan), search_(std::move(search)), parquet_(parquet) {}

  Result<std::optional<Portion>> next() override {
    const std::scoped_lock lock(mutex_);
    while (ready_.empty()) {
      WEIR_LET(portion, search_->next());
      if (!portion) return std::nullopt;
      const bool is_staged = portion->runs.front().offsets.first >= first_staged;
      if (is_staged || given_offsets_ < most_raw_offsets) {
        if (!is_staged) note_given(*portion);
        ready_.push_back(*std::move(portion));
      } else {
        for (const HistoryRun& run : portion->runs) widen(run);
      }
    }
    Portion portion = std::move(ready_.back());
    ready_.pop_back();
    portion.number = next_number_++;
    return portion;
  }

  size_t width() const override { return search_->width(); }

 private:
  static constexpr int64_t most_raw_offsets = 200'000;

  void note_given(const Portion& portion) {
    for (const auto& [partition, offsets] : portion.runs) {
      if (offsets.first >= offsets.end) continue;
      given_[partition].add(offsets);
      given_offsets_ += offsets.end - offsets.first;
    }
  }

  void widen(const HistoryRun& run) {
    const OffsetSet& given = given_[run.partition];
    for (Offset first = given.next_missing(run.offsets.first); first < run.offsets.end;
         first = given.next_missing(first)) {
      const OffsetRange gap = given.gap_at(first);
      const std::span<const lake::UsableRun> later = parquet_.runs_from(run.partition, first);
      OffsetRange offsets{first, std::min(run.offsets.end, gap.end)};
      if (!later.empty()) offsets.end = std::min(offsets.end, later.front().offsets.end);
      Portion portion;
      if (!later.empty() && later.front().offsets.first > first) {
        offsets.end = std::min(offsets.end, later.front().offsets.first);
      } else if (!later.empty()) {
        lake::UsableRun usable = later.front();
        usable.offsets =
            common_part(common_part(usable.offsets, gap), plan_.bounds.selection.offsets);
        portion.stored = {usable};
        if (is_worth_a_row_group(portion, parquet_)) {
          offsets = usable.offsets;
        } else {
          portion.stored.clear();
        }
      }
      portion.runs = {{run.partition, offsets}};
      note_given(portion);
      ready_.push_back(std::move(portion));
    }
  }

  const ScanPlan& plan_;
  const std::unique_ptr<SliceQueue> search_;
  ParquetHistory& parquet_;
  std::mutex mutex_;
  std::vector<Portion> ready_;
  std::map<PartitionId, OffsetSet> given_;
  int64_t given_offsets_ = 0;
  size_t next_number_ = 0;
};

void narrow_to_boundary(ScanBounds& bounds, const Ranking& ranking) {
  const std::scoped_lock lock(ranking.boundary->lock);
  if (!ranking.boundary->initialized) return;
  const auto last = ranking.boundary->filter->constant.GetValueUnsafe<int64_t>();
  const int64_t step = ranking.wants_ties || last == INT64_MAX ? 0 : 1;
  if (ranking.is_descending) {
    bounds.narrow(ranking.column, last + step, INT64_MAX);
  } else {
    bounds.narrow(ranking.column, INT64_MIN, last - step);
  }
}

}  // namespace

std::unique_ptr<SliceQueue> make_queue(duckdb::ClientContext& context, const ScanPlan& plan,
                                       ParquetHistory* parquet) {
  std::vector<Portion> portions;
  if (plan.bounds.is_empty()) return std::make_unique<InOrder>(portions);
  if (plan.ranking) {
    auto best_first = std::make_unique<BestFirst>(plan, plan.table.size(context).bytes);
    if (parquet == nullptr) return best_first;
    return std::make_unique<Widening>(plan, std::move(best_first), *parquet);
  }
  const Source& source = plan.table.source();
  const auto add = [&](const std::vector<Slice>& slices) {
    for (const Slice& slice : slices) {
      if (is_in_bounds(plan, slice)) portions.push_back(portion_of(slice));
    }
  };
  if (plan.purpose == ScanPlan::Purpose::runs || (parquet != nullptr && !parquet->runs().empty())) {
    portions = value_or_throw(context, divide_history(plan, parquet));
  } else {
    add(value_or_throw(context, source.slices(plan.bounds.selection)));
  }
  if (plan.purpose != ScanPlan::Purpose::runs) add(source.staged_slices());
  return std::make_unique<InOrder>(std::move(portions));
}

streams::Selection still_wanted(const ScanPlan& plan, OffsetRange offsets) {
  ScanBounds bounds = plan.bounds;
  // A staged record's offset is NULL, which may rank anywhere.
  if (plan.ranking && offsets.first < first_staged) narrow_to_boundary(bounds, *plan.ranking);
  return {common_part(offsets, bounds.selection.offsets), bounds.selection.timestamps};
}

}  // namespace weir::sql_streams
