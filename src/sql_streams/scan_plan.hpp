#pragma once

#include <duckdb/function/function.hpp>

#include "sql_streams/change_event.hpp"
#include "sql_streams/history_run.hpp"
#include "sql_streams/skipping.hpp"

namespace duckdb {
struct DynamicFilterData;
}

namespace weir::sql_streams {

struct Visibility;

/// A query wants only a scan's first few rows by offset or by timestamp.
struct Ranking {
  SystemColumn column = SystemColumn::offset;
  bool is_descending = false;
  size_t rows = 0;
  /// More sort keys follow, so a row that equals the last of them may still replace it.
  bool wants_ties = false;
  /// The value of the last of them so far, once the query has met that many.
  duckdb::shared_ptr<duckdb::DynamicFilterData> boundary;
};

/// What a scan has read. Thread-safe.
struct Tally {
  std::atomic<uint64_t> batches = 0;
  std::atomic<uint64_t> records = 0;
  std::atomic<uint64_t> bytes = 0;
  /// Of `records`, those that came from Parquet.
  std::atomic<uint64_t> parquet_rows = 0;
  std::atomic<uint64_t> groups_read = 0;
  std::atomic<uint64_t> groups_skipped = 0;
  std::atomic<uint64_t> groups_unreadable = 0;
  std::mutex mutex;
  std::set<PartitionId> partitions;
};

/// What a scan is to read. It keeps the table's statement alive.
struct ScanPlan final : duckdb::FunctionData {
  enum class Purpose { table, history, helper, runs };

  ScanPlan(StreamTable& scanned, Purpose read_for)
      : statement(scanned.statement().shared_from_this()), table(scanned), purpose(read_for) {}

  duckdb::unique_ptr<FunctionData> Copy() const override {
    return duckdb::make_uniq<ScanPlan>(*this);
  }
  bool Equals(const FunctionData& other) const override { return this == &other; }
  /// The columns and the cut are those of one statement.
  bool SupportStatementCache() const override { return false; }

  /// Chosen runs are given whole, and their visibility only fills `_is_shown`.
  [[nodiscard]] bool hides_rows() const { return visibility && purpose != Purpose::runs; }

  std::shared_ptr<Statement> statement;
  StreamTable& table;
  Purpose purpose;
  Image image = Image::after;
  ScanBounds bounds;
  /// With `Purpose::runs`, what is read in place of the whole stream.
  std::vector<HistoryRun> runs;
  bool reads_parquet = true;
  /// The query takes all the rows, and their order is nothing to it.
  bool is_unordered = false;
  std::optional<Ranking> ranking;
  /// A table's is found when its scan first starts, and kept for a query that repeats the scan.
  mutable std::shared_ptr<const Visibility> visibility;

  std::shared_ptr<Tally> tally = std::make_shared<Tally>();
  /// Of the queries that find the visibility.
  std::shared_ptr<Tally> helper_tally = std::make_shared<Tally>();
};

}  // namespace weir::sql_streams
