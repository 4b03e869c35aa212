#include "lake_builder/tasks.hpp"

#include <duckdb/common/error_data.hpp>
#include <duckdb/main/connection.hpp>

#include "lake_builder/decoded_rows.hpp"
#include "sql_streams/helper_query.hpp"
#include "sql_streams/lake_columns.hpp"
#include "sql_streams/run_scan.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::lake_builder {
namespace {

using lake::SystemField;

/// One try at a task.
class Attempt {
 public:
  Attempt(Workshop& workshop, const Material& material, const Task& task, bool has_dictionaries)
      : workshop_(workshop),
        material_(material),
        task_(task),
        connection_(workshop.duckdb()),
        layout_{material.present.schema.columns, material.system_fields, has_dictionaries} {}

  /// Nothing if the files must do without dictionaries.
  Result<std::optional<std::vector<lake::FileHandle>>> run() {
    // Copying is a query, whose chunks are always full.
    const bool copies = task_.copies && !workshop_.is_broad(material_.breadth);
    sql_streams::StreamTable* const table = copies ? open_unchanged() : nullptr;
    if (table != nullptr && findings_of_copy().has_transactions) {
      std::erase(layout_.system_fields, SystemField::commit_time);
    }
    FileSeries series(workshop_, context(), material_.source.stream->id, task_.spans, layout_);
    WEIR_LET(findings, table != nullptr ? copy_rows(*table, series)
                                        : decode_rows(context(), material_, task_.spans, series));
    if (series.needs_plain_files()) return std::nullopt;
    WEIR_LET(files, series.finish());
    for (const auto& file : files) describe(*file, findings);
    return std::vector<lake::FileHandle>(files.begin(), files.end());
  }

 private:
  [[nodiscard]] duckdb::ClientContext& context() const { return *connection_.context; }

  /// The stream as a query has it now, unless its columns are no longer the material's.
  sql_streams::StreamTable* open_unchanged() {
    const sql_streams::Source& source = material_.source;
    workshop_.database.begin_statement(context(), source.caller);
    sql_streams::StreamTable& table = sql_streams::open_table(context(), source.stream);
    const lake::Schema& schema = material_.present.schema;
    const lake::Schema now = lake::evolve(schema, *source.stream, lake_columns(table.shape()),
                                          workshop_.streams.options().limits);
    return now.version == schema.version ? &table : nullptr;
  }

  [[nodiscard]] Findings findings_of_copy() const {
    Findings findings;
    for (const lake::FileHandle& file : task_.replaced) {
      findings.is_regular &= file->is_regular;
      findings.names_unknown_schema |= file->registry_size >= 0;
      findings.has_transactions |= !file->place_of(SystemField::commit_time);
    }
    return findings;
  }

  Result<Findings> copy_rows(sql_streams::StreamTable& table, FileSeries& series) {
    choose_runs(context(), table, task_.spans, sql_streams::Reading::any);
    std::string columns;
    for (size_t place = 0; place < layout_.columns.size(); ++place) {
      columns += sql_streams::helper_column(place) + ", ";
    }
    for (const SystemField field : layout_.system_fields) columns += field_of(field).name + ", ";
    const auto result = connection_.SendQuery("SELECT " + columns + "FROM weir_runs()");
    while (!series.needs_plain_files()) {
      if (material_.source.cancelled()) return given_up();
      const auto rows = result->HasError() ? nullptr : result->Fetch();
      if (result->HasError()) result->ThrowError();
      if (!rows) break;
      WEIR_TRY(series.add(*rows));
    }
    return findings_of_copy();
  }

  void describe(lake::File& file, const Findings& findings) const {
    const lake::Present& present = material_.present;
    file.cut = present.cut;
    file.visible_at = task_.replaced.empty() ? present.cut : task_.replaced.back()->visible_at;
    file.schema_version = present.schema.version;
    file.is_regular = findings.is_regular;
    if (findings.names_unknown_schema) file.registry_size = present.registry_size;
    if (findings.has_transactions) {
      std::ranges::replace(file.column_ids, std::to_underlying(SystemField::commit_time), 0);
    }
  }

  Workshop& workshop_;
  const Material& material_;
  const Task& task_;
  duckdb::Connection connection_;
  FileSeries::Layout layout_;
};

Result<std::vector<lake::FileHandle>> attempt_task(Workshop& workshop, const Material& material,
                                                   const Task& task) {
  try {
    for (bool has_dictionaries = true;; has_dictionaries = false) {
      WEIR_LET(files, Attempt(workshop, material, task, has_dictionaries).run());
      if (files) return *std::move(files);
    }
  } catch (const std::exception& thrown) {
    return fail(ErrorCode::io, "{}", duckdb::ErrorData(thrown).RawMessage());
  }
}

}  // namespace

Result<std::vector<lake::FileHandle>> run_task(Workshop& workshop, const Material& material,
                                               const Task& task) {
  const Result<Pin> room = workshop.admit_columns(material.breadth, material.source.cancelled);
  WEIR_TRY(room);
  const Result<Pin> place = workshop.admit(material.source.cancelled);
  WEIR_TRY(place);
  if (!workshop.is_broad(material.breadth)) return attempt_task(workshop, material, task);
  return workshop.streams.runtime().await<Result<std::vector<lake::FileHandle>>>([&](auto done) {
    workshop.broad_thread().post(
        [&, done = std::move(done)]() mutable { done(attempt_task(workshop, material, task)); });
  });
}

}  // namespace weir::lake_builder
