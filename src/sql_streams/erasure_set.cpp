#include "sql_streams/erasure_set.hpp"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <duckdb/storage/buffer_manager.hpp>

#include "sql_streams/erasure_chains.hpp"
#include "sql_streams/erasure_scan.hpp"
#include "sql_streams/helper_query.hpp"
#include "sql_streams/visibility.hpp"

namespace weir::sql_streams {
namespace {

constexpr size_t max_portion_ranges = 1 << 18;
/// With more keys than this, listing them costs more than sorting the records of the others.
constexpr size_t max_listed_keys = 2000;

std::shared_ptr<RowSet> empty_row_set(duckdb::ClientContext& context) {
  return std::make_shared<RowSet>(duckdb::BufferManager::GetBufferManager(context));
}

/// A row of a helper query's result.
struct HelperRow {
  template <typename T>
  [[nodiscard]] T at(size_t column) const {
    return duckdb::FlatVector::GetData<T>(chunk.data[column])[index];
  }
  [[nodiscard]] PartitionId partition() const { return PartitionId(at<int32_t>(0)); }
  [[nodiscard]] Offset offset() const { return Offset(at<int64_t>(1)); }

  duckdb::DataChunk& chunk;
  size_t index;
};

/// Decides whether a key loses all its records, from them, newest first.
struct KeyFate {
  void see(bool is_erased, bool is_shown, bool is_live) {
    if (is_shown) is_row_erased = is_erased;
    is_end_erased |= is_erased && !has_passed_end;
    has_passed_end |= is_live && has_plain_order;
  }
  [[nodiscard]] bool goes() const { return is_row_erased.value_or(is_end_erased); }

  /// False if an event may be a late copy, so that the last one need not be what ended the key.
  bool has_plain_order = true;
  /// Empty if the key has no row.
  std::optional<bool> is_row_erased;
  /// Its end is its last value and the removals after that.
  bool is_end_erased = false;
  bool has_passed_end = false;
};

}  // namespace

/// Undoes the rules of visibility in reverse, adding to the erased records whatever each rule hid
/// only because of one of them.
class ErasureSet::Closure {
 public:
  Closure(duckdb::ClientContext& context, StreamTable& table, ErasureSet& set)
      : context_(context), plan_(table, ScanPlan::Purpose::table), set_(set) {}

  /// Returns the rows that the table had.
  std::shared_ptr<RowSet> find() {
    const streams::Stream& stream = *plan_.table.source().stream;
    choose_matches();
    if (shape_.is_change_feed) add_versions();
    if (shape_.dedupe_column) add_copies();
    // Without dedupe, a feed's own rule stands in for compaction.
    if (stream.config.compacts && (shape_.dedupe_column || !shape_.is_change_feed)) add_versions();
    return shown_;
  }

 private:
  using Place = EventChains::Place;

  /// Finds the rows, and erases the matches on which no other row depends.
  void choose_matches() {
    EventChains chains(duckdb::BufferManager::GetBufferManager(context_));
    const auto join = [&](PartitionId partition, Offset offset, bool adds, bool starts_row) {
      chains.add({partition, offset}, adds, starts_row);
    };
    run("SELECT _partition, _position FROM records",
        find_visible(context_, plan_, {.on_keyless = join}),
        [&](const HelperRow& row) { shown_->add(row.partition(), row.offset()); });

    const auto is_needed = [&](Place place) {
      return has(*shown_, place) && !has(*set_.rows_, place);
    };
    const auto needed_chains = empty_row_set(context_);
    const auto erased_chains = empty_row_set(context_);
    chains.for_each([&](Place event, Place root) {
      if (is_needed(event)) needed_chains->add(root.first, root.second);
    });
    set_.matches_->for_each([&](PartitionId partition, Offset offset) {
      const Place root = chains.root_of({partition, offset});
      if (is_needed({partition, offset}) || has(*needed_chains, root)) {
        ++set_.kept_count_;
        return;
      }
      erased_.add(partition, offset);
      erased_chains->add(root.first, root.second);
    });
    chains.for_each([&](Place event, Place root) {
      if (has(*erased_chains, root)) erased_.add(event.first, event.second);
    });
  }

  /// Each key's records come twice, first to settle its fate, since one key may have any number.
  void add_versions() {
    const KeyFate unsettled{.has_plain_order = !shape_.is_change_feed || !shape_.dedupe_column};
    KeyFate fate = unsettled;
    bool was_settled = false;
    run(absl::StrCat("SELECT _partition, _position, _is_live, unnest([false, true]) AS is_settled"
                     " FROM records WHERE _key IS NOT NULL AND _op IS DISTINCT FROM 't' AND ",
                     may_have_erased_key(),
                     " ORDER BY _partition, unhex(sha256(_key)), is_settled, _position DESC"),
        nullptr, [&](const HelperRow& row) {
          const Place place(row.partition(), row.offset());
          const bool is_settled = row.at<bool>(3);
          if (std::exchange(was_settled, is_settled) && !is_settled) fate = unsettled;
          if (!is_settled) {
            fate.see(has(erased_, place), has(*shown_, place), row.at<bool>(2));
          } else if (fate.goes()) {
            erased_.add(place.first, place.second);
          }
        });
  }

  /// A condition that holds for every record that has the key of an erased one.
  std::string may_have_erased_key() {
    erased_.seal();
    std::vector<uint64_t> hashes;
    run(absl::StrCat("SELECT DISTINCT hash(_key) FROM records LIMIT ", max_listed_keys + 1),
        std::make_shared<Visibility>(Visibility{.latest = set_.erased_}),
        [&](const HelperRow& row) { hashes.push_back(row.at<uint64_t>(0)); });
    if (hashes.empty()) return "false";
    if (hashes.size() > max_listed_keys) return "true";
    return absl::StrCat("hash(_key) IN (", absl::StrJoin(hashes, "::UBIGINT, "), "::UBIGINT)");
  }

  /// A copy goes if it was hidden, and no copy that stays would hide it.
  void add_copies() {
    const int64_t window_ms = plan_.table.source().stream->config.dedupe_window.count();
    std::optional<Timestamp> newest;
    std::optional<Timestamp> newest_kept;
    const auto see = [&](PartitionId partition, Offset offset, Timestamp arrival, bool is_first) {
      if (is_first) newest = newest_kept = std::nullopt;
      const auto hides = [&](std::optional<Timestamp> earlier) {
        return earlier && arrival - *earlier <= window_ms;
      };
      if (hides(newest) && !hides(newest_kept)) erased_.add(partition, offset);
      newest = std::max(newest.value_or(arrival), arrival);
      if (!erased_.contains(partition, offset))
        newest_kept = std::max(newest_kept.value_or(arrival), arrival);
    };
    std::ignore = find_visible(context_, plan_, {.on_copy = see});
  }

  static bool has(const RowSet& set, Place place) {
    return set.contains(place.first, place.second);
  }

  void run(const std::string& query, std::shared_ptr<const Visibility> visibility, auto visit) {
    run_helper(context_, {plan_, {}, std::move(visibility)}, query, [&](duckdb::DataChunk& chunk) {
      for (size_t index = 0; index < chunk.size(); ++index) visit(HelperRow{chunk, index});
    });
  }

  duckdb::ClientContext& context_;
  const ScanPlan plan_;
  const TableShape& shape_ = plan_.table.shape();
  ErasureSet& set_;
  RowSet& erased_ = *set_.erased_;
  std::shared_ptr<RowSet> shown_ = empty_row_set(context_);
};

ErasureSet::ErasureSet(duckdb::ClientContext& context)
    : rows_(empty_row_set(context)),
      matches_(empty_row_set(context)),
      erased_(empty_row_set(context)) {}

void ErasureSet::add(PartitionId partition, Offset offset, bool as_row) {
  matches_->add(partition, offset);
  if (as_row) rows_->add(partition, offset);
}

void ErasureSet::complete(duckdb::ClientContext& context, StreamTable& table) {
  matches_->seal();
  bool has_match = false;
  matches_->for_each([&](PartitionId, Offset) { has_match = true; });
  const TableShape& shape = table.shape();
  std::shared_ptr<RowSet> shown;
  if (has_match && (has_versions(*table.source().stream) || shape.dedupe_column)) {
    shown = Closure(context, table, *this).find();
  } else {
    erased_ = matches_;
  }
  erased_->seal();
  erased_->for_each([&](PartitionId partition, Offset offset) {
    if (!shown || shown->contains(partition, offset)) ++row_count_;
  });
  if (shape.dedupe_column) last_ = shown;
}

bool ErasureSet::has_after(PartitionId partition, Offset offset) const {
  // The set narrows to blocks, of which the last has a record.
  const streams::OffsetRange later = erased_->narrow(partition, {offset});
  for (Offset next = later.end; next > later.first; next = next + -1) {
    if (erased_->contains(partition, next + -1)) return true;
  }
  return false;
}

void ErasureSet::for_each_portion(
    const std::function<void(std::vector<streams::Erasure>)>& take) const {
  for (const bool is_last : {false, true}) {
    std::vector<streams::Erasure> portion;
    size_t range_count = 0;
    erased_->for_each([&](PartitionId partition, Offset offset) {
      if (is_last != (last_ && last_->contains(partition, offset))) return;
      if (portion.empty() || portion.back().partition != partition) portion.push_back({partition});
      std::vector<streams::OffsetRange>& ranges = portion.back().offsets;
      if (ranges.empty() || ranges.back().end != offset) {
        ranges.push_back({offset});
        ++range_count;
      }
      ranges.back().end = Offset(offset.value + 1);
      if (range_count < max_portion_ranges) return;
      take(std::exchange(portion, {}));
      range_count = 0;
    });
    if (!portion.empty()) take(std::move(portion));
  }
}

}  // namespace weir::sql_streams
