#include "iceberg/deletes.hpp"

#include <duckdb/main/connection.hpp>
#include <duckdb/parallel/async_result.hpp>
#include <duckdb/storage/buffer_manager.hpp>
#include <parquet_reader.hpp>
#include <thread>

#include "base/encoding.hpp"
#include "dialect/duckdb_errors.hpp"
#include "iceberg/manifests.hpp"
#include "lake/lake.hpp"
#include "lake/parquet_output.hpp"
#include "sql/engine.hpp"
#include "sql/instance.hpp"
#include "sql_streams/lake_files.hpp"
#include "sql_streams/row_set.hpp"
#include "sql_streams/run_scan.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::iceberg {
namespace {

/// Every row holds the path until its group is encoded.
constexpr size_t delete_group_rows = 64 * kib;

/// Interrupts a context's queries once they are cancelled, and ends its tasks when it goes.
class Watchdog {
 public:
  Watchdog(duckdb::ClientContext& context, const Cancelled& is_cancelled)
      : context_(context), thread_([this, &is_cancelled](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any never;
          while (!stop.stop_requested()) {
            if (is_cancelled()) context_.Interrupt();
            never.wait_for(lock, stop, std::chrono::milliseconds(20), [] { return false; });
          }
        }) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  ~Watchdog() {
    context_.Interrupt();
    context_.CancelTransaction();
  }

 private:
  duckdb::ClientContext& context_;
  std::jthread thread_;
};

/// Its calls throw as DuckDB does, besides the errors that they return.
class DeleteFinder {
 public:
  DeleteFinder(sql::Instance& instance, lake::Lake& lake, const Site& site,
               const streams::StreamHandle& stream, const lake_builder::Built& built,
               const Cancelled& is_cancelled)
      : instance_(instance),
        lake_(lake),
        site_(site),
        stream_(stream),
        built_(built),
        has_rules_(!hiding_rules(*stream).empty()),
        memory_(instance.reserve_query_memory()),
        connection_(instance.database()),
        watchdog_(context_, is_cancelled) {}

  Result<Deletes> run(std::span<const lake::FileHandle> files, const Deletes& earlier) {
    WEIR_TRY(ask_sql(files));
    Deletes found;
    for (const lake::FileHandle& file : files) {
      if (context_.IsInterrupted()) throw duckdb::InterruptException();
      WEIR_LET(hidden, hidden_rows(file));
      File deletes{.target = file->object.name};
      for (size_t row = 0; row < hidden.size(); ++row) {
        if (!hidden[row]) continue;
        ++deletes.rows;
        deletes.digest = fold(deletes.digest, row);
      }
      if (deletes.rows == 0) continue;
      const auto known = earlier.find(deletes.target);
      if (known != earlier.end() && known->second.rows == deletes.rows &&
          known->second.digest == deletes.digest) {
        deletes = known->second;
      } else if (std::cmp_less(deletes.rows, hidden.size())) {
        const Bytes contents = encode_positions(site_.locate(deletes.target), hidden);
        WEIR_LET(object, site_.put("deletes.parquet", contents));
        deletes.object = std::move(object);
        deletes.size_bytes = std::ssize(contents);
      }
      found[file->object.name] = std::move(deletes);
    }
    return found;
  }

 private:
  /// The other runs show all their rows that are not trimmed.
  [[nodiscard]] bool needs_sql(const lake::File& file, const lake::Run& run) const {
    return has_rules_ || built_.present.is_revised(*built_.table, file, run);
  }

  Status ask_sql(std::span<const lake::FileHandle> files) {
    std::vector<sql_streams::HistoryRun> runs;
    for (const lake::FileHandle& file : files) {
      for (const lake::Run& run : file->runs) {
        if (needs_sql(*file, run)) runs.emplace_back(run.partition, run.offsets);
      }
    }
    if (runs.empty()) return {};
    instance_.streams().begin_statement(context_, {stream_->tenant});
    const sql_streams::Horizon horizon{built_.cut, built_.table->progress.ends};
    sql_streams::StreamTable& table = sql_streams::open_table(context_, stream_, &horizon);
    if (const auto& defect = table.shape().defect) {
      return fail(ErrorCode::invalid_config, "{}", *defect);
    }
    choose_runs(context_, table, std::move(runs), sql_streams::Reading::any);
    const auto result =
        connection_.SendQuery("SELECT _partition, _offset FROM weir_runs() WHERE _is_shown");
    while (const auto rows = result->HasError() ? nullptr : result->Fetch()) {
      const auto* const partitions = duckdb::FlatVector::GetData<int32_t>(rows->data[0]);
      const auto* const offsets = duckdb::FlatVector::GetData<int64_t>(rows->data[1]);
      for (size_t row = 0; row < rows->size(); ++row) {
        shown_.add(PartitionId(partitions[row]), Offset(offsets[row]));
      }
    }
    if (result->HasError()) result->ThrowError();
    return {};
  }

  Result<std::vector<bool>> hidden_rows(const lake::FileHandle& file) {
    std::vector<bool> hidden(file->rows());
    std::shared_ptr<const lake::CheckedFile> opened;
    std::optional<duckdb::ParquetReader> reader;
    std::optional<uint32_t> group;
    std::vector<int64_t> group_offsets;
    uint64_t group_start = 0;
    for (const lake::Run& run : file->runs) {
      if (std::exchange(group, run.row_group) != run.row_group) {
        group_start = run.first_row;
        group_offsets.clear();
      }
      const Offset kept = built_.present.kept_of(run).first;
      const bool is_asked = needs_sql(*file, run);
      if (kept == run.offsets.first && !is_asked) continue;
      // A run without gaps has each offset in its place, and all of a trimmed one goes.
      const bool needs_offsets =
          run.offsets.end - run.offsets.first != run.rows && kept != run.offsets.end;
      if (needs_offsets && !reader) {
        WEIR_LET(checked, lake_.open_file(file));
        opened = checked;
        reader.emplace(context_, sql_streams::describe_file(*opened), duckdb::ParquetOptions());
        const size_t column = file->place_of(lake::SystemField::offset).value();
        reader->column_ids.push_back(duckdb::MultiFileLocalColumnId(column));
        reader->column_indexes.emplace_back(column);
      }
      if (needs_offsets && group_offsets.empty()) group_offsets = read_group(*reader, *group);
      for (uint32_t row = 0; row < run.rows; ++row) {
        const Offset offset = needs_offsets
                                  ? Offset(group_offsets.at(run.first_row - group_start + row))
                                  : run.offsets.first + row;
        hidden[run.first_row + row] =
            offset < kept || (is_asked && !shown_.contains(run.partition, offset));
      }
    }
    return hidden;
  }

  std::vector<int64_t> read_group(duckdb::ParquetReader& reader, uint32_t group) {
    const auto rows = static_cast<size_t>(reader.GetFileMetadata()->row_groups.at(group).num_rows);
    duckdb::ParquetReaderScanState scan;
    reader.InitializeScan(context_, scan, {group});
    duckdb::DataChunk chunk;
    chunk.Initialize(context_, {duckdb::LogicalType::BIGINT});
    std::vector<int64_t> offsets;
    while (offsets.size() < rows && !scan.finished) {
      chunk.Reset();
      reader.Scan(context_, scan, chunk);
      chunk.Flatten();
      const auto* const values = duckdb::FlatVector::GetData<int64_t>(chunk.data[0]);
      offsets.insert(offsets.end(), values, values + chunk.size());
    }
    return offsets;
  }

  Bytes encode_positions(const std::string& path, const std::vector<bool>& hidden) {
    const std::array columns{lake::Field{delete_path_id, "file_path", lake::Kind::string},
                             lake::Field{delete_position_id, "pos", lake::Kind::int64}};
    lake::ParquetOutput output(context_, columns);
    duckdb::DataChunk chunk;
    chunk.Initialize(context_, {duckdb::LogicalType::VARCHAR, duckdb::LogicalType::BIGINT});
    for (size_t row = 0; row < hidden.size();) {
      chunk.Reset();
      chunk.data[0].Reference(duckdb::Value(path));
      auto* const positions = duckdb::FlatVector::GetData<int64_t>(chunk.data[1]);
      size_t count = 0;
      for (; row < hidden.size() && count < STANDARD_VECTOR_SIZE; ++row) {
        if (hidden[row]) positions[count++] = static_cast<int64_t>(row);
      }
      chunk.SetCardinality(count);
      if (count > 0) output.append(chunk);
      if (output.open_rows() >= delete_group_rows) output.end_row_group();
    }
    return output.finish();
  }

  sql::Instance& instance_;
  lake::Lake& lake_;
  const Site& site_;
  const streams::StreamHandle& stream_;
  const lake_builder::Built& built_;
  const bool has_rules_;
  const Pin memory_;
  duckdb::Connection connection_;
  duckdb::ClientContext& context_ = *connection_.context;
  sql_streams::RowSet shown_{duckdb::BufferManager::GetBufferManager(context_)};
  Watchdog watchdog_;
};

}  // namespace

std::string hiding_rules(const streams::Stream& stream) {
  const catalog::StreamConfig& config = stream.config;
  if (!config.compacts && config.envelope == catalog::StreamConfig::Envelope::none &&
      config.dedupe_column.empty()) {
    return {};
  }
  return encode(uint8_t{config.compacts}, config.envelope, config.dedupe_column,
                config.dedupe_window.count());
}

bool has_lost_rows(const lake_builder::Built& built, const lake::File& file) {
  return std::ranges::any_of(file.runs, [&](const lake::Run& run) {
    return built.present.kept_of(run) != run.offsets ||
           built.present.is_revised(*built.table, file, run);
  });
}

Result<Deletes> find_deletes(const Sources& sources, const Site& site,
                             const streams::StreamHandle& stream, const lake_builder::Built& built,
                             std::span<const lake::FileHandle> files, const Deletes& earlier,
                             const Cancelled& is_cancelled) {
  auto outcome = sql::catching([&] {
    sql::Instance& instance = *sql::or_raise(sources.engine.instance(stream->tenant));
    return DeleteFinder(instance, sources.lake, site, stream, built, is_cancelled)
        .run(files, earlier);
  });
  if (outcome) return *std::move(outcome);
  return fail(is_cancelled() ? ErrorCode::unavailable : ErrorCode::io,
              "cannot find the rows that stream \"{}\" shows: {}", stream->name,
              outcome.error().message);
}

}  // namespace weir::iceberg
