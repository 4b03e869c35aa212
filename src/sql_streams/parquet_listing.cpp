#include "sql_streams/parquet_listing.hpp"

#include <ranges>

#include "lake/lake.hpp"
#include "sql_streams/pushed_filters.hpp"
#include "sql_streams/statement.hpp"
#include "tier2/object_store.hpp"

namespace weir::sql_streams {
namespace {

using duckdb::Value;

SystemRows parquet_rows(const sql::Services* services, Caller caller) {
  if (services->lake == nullptr) co_return;
  const auto share_partition = [](const lake::Run& left, const lake::Run& right) {
    return left.partition == right.partition;
  };
  for (const StreamId id : services->lake->list()) {
    const streams::StreamHandle stream = services->streams.find(caller, id);
    const lake::TableHandle table = services->lake->find(id);
    if (!stream || !table) continue;
    for (const lake::FileHandle& file : table->files) {
      const std::string path = services->streams.store().describe(file->object.name);
      for (const auto runs : file->runs | std::views::chunk_by(share_partition)) {
        const uint64_t rows = runs.back().first_row + runs.back().rows - runs.front().first_row;
        std::vector<Value> row{stream->name,
                               Value::INTEGER(runs.front().partition.value),
                               Value::BIGINT(runs.front().offsets.first.value),
                               Value::BIGINT(runs.back().offsets.end.value),
                               Value::BIGINT(static_cast<int64_t>(rows)),
                               any_bytes_as_text(path),
                               Value::BIGINT(static_cast<int64_t>(file->object.size_bytes))};
        co_yield std::move(row);
      }
    }
  }
}

}  // namespace

void install_parquet_listing(duckdb::DatabaseInstance& instance, const sql::Services& services) {
  const auto rows = [&services](const PushedFilters& filters) {
    return parquet_rows(&services, Statement::current(filters.context())->caller());
  };
  using enum duckdb::LogicalTypeId;
  install_system_table(instance, {"weir_parquet",
                                  rows,
                                  {{"stream", VARCHAR},
                                   {"partition", INTEGER},
                                   {"start_offset", BIGINT},
                                   {"end_offset", BIGINT},
                                   {"rows", BIGINT},
                                   {"path", VARCHAR},
                                   {"file_bytes", BIGINT}}});
}

}  // namespace weir::sql_streams
