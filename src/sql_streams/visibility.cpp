#include "sql_streams/visibility.hpp"

#include <absl/strings/str_cat.h>

#include <duckdb/storage/buffer_manager.hpp>

#include "sql_streams/helper_query.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::DataChunk;

template <typename T>
T cell(DataChunk& rows, size_t column, size_t row) {
  return duckdb::FlatVector::GetData<T>(rows.data[column])[row];
}

/// Each query here starts its result with these two.
PartitionId partition_in(DataChunk& rows, size_t row) {
  return PartitionId(cell<int32_t>(rows, 0, row));
}
Offset position_in(DataChunk& rows, size_t row) { return Offset(cell<int64_t>(rows, 1, row)); }

/// Tells where each run of equal texts in a sorted result begins.
class Runs {
 public:
  bool starts(duckdb::string_t text) {
    const ByteView bytes(text.GetData(), text.GetSize());
    if (last_ == bytes) return false;
    last_ = bytes;
    return true;
  }

 private:
  std::optional<Bytes> last_;
};

/// Short bytes as they are, and others as their SHA-256, which is longer than any of those. DuckDB
/// cannot spill groups with long keys in little memory.
std::string bounded(const std::string& bytes) {
  return absl::StrCat("CASE WHEN octet_length(", bytes, ") < 64 THEN ", bytes,
                      " ELSE encode(sha256(", bytes, ")) END");
}

/// A record without a key replaces nothing, so it makes a group of its own.
std::string by_key() {
  return " GROUP BY _partition, " + bounded("_key") + ", CASE WHEN _key IS NULL THEN _position END";
}

constexpr ByteView ends_live = "max(_position) = max(CASE WHEN _is_live THEN _position END)";

/// Narrows the visible records, a rule at a time. Each rule sees what the earlier ones have left.
class Rules {
 public:
  Rules(duckdb::ClientContext& context, const ScanPlan& plan, const HidingWatcher& watcher)
      : context_(context),
        plan_(plan),
        watcher_(watcher),
        shape_(plan.table.shape()),
        hidden_(make_set()) {}

  void compact(const ScanBounds& bounds) {
    const std::shared_ptr<RowSet> latest = make_set();
    run(absl::StrCat("SELECT _partition, max(_position) FROM records", by_key(), " HAVING ",
                     ends_live),
        bounds, [&](DataChunk& rows, size_t row) {
          latest->add(partition_in(rows, row), position_in(rows, row));
        });
    keep_only(latest);
  }

  /// Records count in the order in which they became visible, so none displaces one that was shown.
  void dedupe() {
    const int64_t window_ms = plan_.table.source().stream->config.dedupe_window.count();
    const std::string column = helper_name(*shape_.dedupe_column);
    const std::shared_ptr<RowSet> repeats = make_set();
    Runs runs;
    Timestamp newest;
    // Few values come twice, and finding their hashes costs far less than sorting all the records.
    run(absl::StrCat("SELECT _partition, _position, _arrival, ", identity_of(column),
                     " AS identity FROM records WHERE ", column, " IS NOT NULL AND hash(", column,
                     ") IN (SELECT hash(", column,
                     ") FROM records GROUP BY 1 HAVING count(*) > 1)"
                     " ORDER BY identity, _commit_time, _time, _partition, _position"),
        {}, [&](DataChunk& rows, size_t row) {
          const Timestamp arrival(cell<int64_t>(rows, 2, row));
          const bool starts = runs.starts(cell<duckdb::string_t>(rows, 3, row));
          if (watcher_.on_copy)
            watcher_.on_copy(partition_in(rows, row), position_in(rows, row), arrival, starts);
          if (starts) {
            newest = arrival;
            return;
          }
          if (arrival - newest <= window_ms)
            repeats->add(partition_in(rows, row), position_in(rows, row));
          newest = std::max(newest, arrival);
        });
    visible_.hidden = hidden_ = repeats;
  }

  void apply_changes() {
    const std::shared_ptr<RowSet> latest = make_set();
    Truncations truncations;
    bool has_keyless = false;
    run(absl::StrCat("SELECT _partition, max(_position), coalesce(", ends_live,
                     ", false),"
                     " bool_or(_key IS NULL), max(CASE WHEN _op = 't' THEN _position END),"
                     " max(CASE WHEN _op = 't' THEN _timestamp END),"
                     " max(CASE WHEN _op = 't' THEN _time END) FROM records",
                     by_key()),
        {}, [&](DataChunk& rows, size_t row) {
          if (cell<bool>(rows, 2, row))
            latest->add(partition_in(rows, row), position_in(rows, row));
          if (duckdb::FlatVector::IsNull(rows.data[4], row)) {
            has_keyless |= cell<bool>(rows, 3, row);
            return;
          }
          const Timestamp timestamp(cell<duckdb::timestamp_t>(rows, 5, row).value / 1000);
          truncations.add(partition_in(rows, row), Offset(cell<int64_t>(rows, 4, row)),
                          {timestamp, LogicalTime(cell<uint64_t>(rows, 6, row))});
        });
    visible_.truncations = std::move(truncations);
    if (has_keyless) cancel_keyless();
    keep_only(latest);
  }

  [[nodiscard]] Visibility take() { return std::move(visible_); }

 private:
  /// A table without a primary key is a bag of rows. An update or a deletion names the row that it
  /// removes by all of its columns, and takes the newest copy that came before it. Going back in
  /// time, a count of the removals that still seek a row is all that needs keeping.
  void cancel_keyless() {
    std::string columns = "0";
    for (const StreamColumn& column : shape_.columns) {
      if (column.part == typing::Part::value)
        absl::StrAppend(&columns, ", ", helper_name(column.name));
    }
    const std::string select = absl::StrCat("SELECT _partition, _position, _timestamp, ",
                                            identity_of("row(" + columns + ")"), " AS identity, ");
    Runs runs;
    uint64_t pending = 0;
    uint64_t unmatched = 0;
    // Partitions are merged by timestamp, made to rise within each. Where several have the same
    // one, the order is unknown, and rows are taken to come before their removals.
    // A sort has read all of its input before it gives a row, so the set is no longer being read.
    run(absl::StrCat(
            "SELECT _partition, _position, identity, adds FROM (SELECT *, max(_timestamp)"
            " OVER (PARTITION BY identity, _partition ORDER BY _position) AS sent FROM (",
            select,
            "true AS adds FROM records WHERE _key IS NULL AND _op IN ('c', 'r', 'u') UNION ALL ",
            select,
            "false FROM befores WHERE _key IS NULL AND _op IN ('u', 'd')))"
            " WINDOW ties AS (PARTITION BY identity, sent) ORDER BY identity, sent DESC,"
            " adds AND min(_partition) OVER ties < max(_partition) OVER ties,"
            " _partition, _position DESC, adds DESC"),
        {}, [&](DataChunk& rows, size_t row) {
          const bool starts = runs.starts(cell<duckdb::string_t>(rows, 2, row));
          const bool adds = cell<bool>(rows, 3, row);
          if (watcher_.on_keyless)
            watcher_.on_keyless(partition_in(rows, row), position_in(rows, row), adds, starts);
          if (starts) unmatched += std::exchange(pending, 0);
          if (!adds) {
            ++pending;
          } else if (pending > 0) {
            --pending;
            hidden_->add(partition_in(rows, row), position_in(rows, row));
          }
        });
    visible_.hidden = hidden_;
    if (unmatched + pending == 0) return;
    plan_.statement->note(
        absl::StrCat("stream \"", plan_.table.source().stream->name,
                     "\" has updates or deletions without a key whose before matches no row (",
                     unmatched + pending, "); give its records keys, or whole rows as before"));
  }

  /// Bytes that are equal if the values are. Without the text, a short key would be an integer.
  static std::string identity_of(const std::string& expression) {
    return bounded("create_sort_key(" + expression + ", 'ASC NULLS LAST', '', 'ASC NULLS LAST')");
  }

  [[nodiscard]] std::string helper_name(const std::string& column) const {
    const auto found = std::ranges::find(shape_.columns, column, &StreamColumn::name);
    if (found == shape_.columns.end()) return column;
    return helper_column(static_cast<size_t>(found - shape_.columns.begin()));
  }

  [[nodiscard]] std::shared_ptr<RowSet> make_set() const {
    return std::make_shared<RowSet>(duckdb::BufferManager::GetBufferManager(context_));
  }

  void keep_only(const std::shared_ptr<RowSet>& latest) {
    latest->seal();
    visible_.latest = latest;
  }

  template <typename Visit>
  void run(const std::string& query, const ScanBounds& bounds, Visit visit) {
    run_helper(context_, {plan_, bounds, std::make_shared<Visibility>(visible_)}, query,
               [&](DataChunk& rows) {
                 for (size_t row = 0; row < rows.size(); ++row) visit(rows, row);
               });
  }

  duckdb::ClientContext& context_;
  const ScanPlan& plan_;
  const HidingWatcher& watcher_;
  const TableShape& shape_;
  Visibility visible_;
  std::shared_ptr<RowSet> hidden_;
};

}  // namespace

void Truncations::add(PartitionId partition, Offset offset, Sent sent) {
  auto& last = last_.try_emplace(partition, offset, sent).first->second;
  last = {std::max(last.first, offset), std::max(last.second, sent)};
}

bool Truncations::remove(const SystemRow& row) const {
  return std::ranges::any_of(last_, [&](const auto& entry) {
    const auto& [offset, sent] = entry.second;
    return entry.first == row.partition ? row.record.offset < offset
                                        : Sent(row.record.timestamp, row.time) < sent;
  });
}

std::shared_ptr<const Visibility> find_visible(duckdb::ClientContext& context, const ScanPlan& plan,
                                               const HidingWatcher& watcher) {
  const TableShape& shape = plan.table.shape();
  const bool compacts = plan.table.source().stream->config.compacts;
  const bool dedupes = shape.dedupe_column.has_value();
  if (!compacts && !dedupes && !shape.is_change_feed) return nullptr;
  Rules rules(context, plan, watcher);
  if (compacts && dedupes) {
    rules.compact({});
  } else if (compacts && !shape.is_change_feed) {
    // Only a later record of the same partition can replace one.
    rules.compact({plan.bounds.first_partition,
                   plan.bounds.last_partition,
                   {.offsets = {plan.bounds.selection.offsets.first}}});
  }
  if (dedupes) rules.dedupe();
  if (shape.is_change_feed) rules.apply_changes();
  return std::make_shared<Visibility>(rules.take());
}

}  // namespace weir::sql_streams
