#include "sql/instance.hpp"

#include <fmt/format.h>

#include <duckdb/main/config.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <filesystem>

#include "dialect/arithmetic.hpp"
#include "dialect/casts.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/functions.hpp"
#include "dialect/pg_catalog.hpp"
#include "dialect/priority.hpp"
#include "dialect/recursion_guards.hpp"
#include "dialect/sandbox.hpp"
#include "dialect/system_catalog.hpp"
#include "dialect/try_guard.hpp"
#include "dialect/value_memory.hpp"
#include "row_plans/machine.hpp"
#include "rows/column_casts.hpp"
#include "sql/activity.hpp"
#include "sql_streams/erasure_scan.hpp"
#include "sql_streams/stream_database.hpp"
#include "views/service.hpp"
#include "workflows/service.hpp"

namespace weir::sql {
namespace {

/// The release whose headers tools/env unpacks. Its internal classes change with every release.
constexpr std::string_view header_version = "v1.5.1";

constexpr const char* disabled_options[] = {
    "allow_community_extensions",   "allow_persistent_secrets",  "allow_unsigned_extensions",
    "autoinstall_known_extensions", "autoload_known_extensions", "enable_external_access"};

void configure(duckdb::DBConfig& config, size_t memory_bytes,
               const std::filesystem::path& data_directory, TenantId tenant) {
  const auto spill_directory = absolute(data_directory) / fmt::format("spill-{}", tenant);
  // A killed server leaves its spilled data behind.
  remove_all(spill_directory);
  config.options.temporary_directory = spill_directory;
  // Queries must not take the disk that streams need.
  config.options.maximum_swap_space = space(data_directory).available / 4;
  config.options.maximum_memory = memory_bytes;
  for (const char* option : disabled_options) config.SetOptionByName(option, false);
  // Otherwise one internal error ends SQL for all sessions until a restart.
  config.SetOptionByName("disable_database_invalidation", true);
  // To correct a typing mistake, DuckDB would list every schema. Weir's catalog looks in a few.
  config.SetOptionByName("catalog_error_max_schemas", duckdb::Value::UBIGINT(0));
  // It swaps columns when a window is partitioned by them in another order than they are selected.
  config.SetOptionByName("disabled_optimizers", "top_n_window_elimination");
}

/// For COPY TO. DuckDB's own JSON spells some types in a way that COPY FROM would misread.
duckdb::ScalarFunction record_json_function() {
  return {"weir_record_json",
          {duckdb::LogicalType::ANY},
          duckdb::LogicalType::JSON(),
          [](duckdb::DataChunk& arguments, duckdb::ExpressionState&, duckdb::Vector& result) {
            result.Reference(rows::as_json(arguments.data[0], arguments.size()));
          }};
}

}  // namespace

Instance::Instance(StreamDatabase& streams, MemoryBudget& memory)
    : streams_(streams), memory_(memory) {}

Instance::~Instance() = default;

Outcome<std::unique_ptr<Instance>> Instance::start(StreamDatabase& streams,
                                                   const Services& services,
                                                   const Activities& activities, TenantId tenant,
                                                   MemoryBudget& memory,
                                                   const std::string& data_directory) {
  if (duckdb::DuckDB::LibraryVersion() != header_version) {
    return refuse(Condition::internal_error,
                  "Weir was built for DuckDB {} but has loaded {}; install the matching libduckdb",
                  header_version, duckdb::DuckDB::LibraryVersion());
  }
  return catching([&] {
    std::unique_ptr<Instance> instance(new Instance(streams, memory));
    limit_value_memory(memory.query_bytes());
    duckdb::DBConfig initial;
    configure(initial, memory.query_bytes(), data_directory, tenant);
    // Its workers start here.
    at_low_priority(
        [&] { instance->duckdb_ = std::make_unique<duckdb::DuckDB>(nullptr, &initial); });

    duckdb::DatabaseInstance& database = instance->database();
    database.config.AddAllowedDirectory(initial.options.temporary_directory);
    // These two default to the server's environment.
    database.config.SetOptionByName("TimeZone", "UTC");
    database.config.SetOptionByName("Calendar", "gregorian");
    install_arithmetic(database);
    install_aggregates(database);
    install_rounding_guard(database);
    install_casts(database);
    install_functions(database);
    SystemCatalog(database).add(record_json_function());
    SystemCatalog(database).add(
        duckdb::CreateTableFunctionInfo(sql_streams::erasure_scan_function()));
    install_catalog_functions(database);
    install_recursion_guards(database);
    install_try_guard(database);
    install_sandbox(database);
    row_plans::install_functions(database);
    install_activity_functions(database, activities, tenant);
    if (services.workflows != nullptr) services.workflows->install(database);
    if (services.views != nullptr) services.views->install(database);
    streams.attach(database, tenant);
    database.config.SetOptionByName("lock_configuration", true);
    return instance;
  });
}

duckdb::DatabaseInstance& Instance::database() const { return *duckdb_->instance; }

Pin Instance::reserve_query_memory() {
  const std::scoped_lock lock(mutex_);
  Pin pin = query_memory_.lock();
  if (!pin) {
    // The part is the queries' own, so requests that have borrowed it are the ones to wait.
    pin = std::make_shared<Reservation>(memory_.overdraw(memory_.query_bytes()));
    query_memory_ = pin;
  }
  return pin;
}

}  // namespace weir::sql
