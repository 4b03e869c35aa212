#include "sql_streams/stream_database.hpp"

#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/planner/bound_statement.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include "ingest/staging.hpp"
#include "sql_streams/background_inference.hpp"
#include "sql_streams/catalog.hpp"
#include "sql_streams/helper_query.hpp"
#include "sql_streams/history.hpp"
#include "sql_streams/json_guard.hpp"
#include "sql_streams/lake_files.hpp"
#include "sql_streams/listing.hpp"
#include "sql_streams/name_resolution.hpp"
#include "sql_streams/parquet_listing.hpp"
#include "sql_streams/ranking.hpp"
#include "sql_streams/run_scan.hpp"
#include "sql_streams/scan_report.hpp"
#include "sql_streams/system_tables.hpp"

namespace weir::sql {

struct StreamDatabase::State {
  const Services services;
  sql_streams::Summaries summaries{services.streams};
  sql_streams::BackgroundInference background{services.streams, services.registry, summaries};
};

StreamDatabase::StreamDatabase(Services services)
    : state_(std::make_unique<State>(std::move(services))) {}

StreamDatabase::~StreamDatabase() = default;

void StreamDatabase::stop() { state_->background.stop(); }

sql_streams::Summaries& StreamDatabase::summaries() { return state_->summaries; }

Status StreamDatabase::forget_removed(const Caller& caller, const streams::StreamHandle& stream) {
  return state_->summaries.discard([&](TenantId tenant, StreamId id) {
    return tenant == caller.tenant && (!stream || stream->id == id);
  });
}

void StreamDatabase::attach(duckdb::DatabaseInstance& instance, TenantId tenant) {
  sql_streams::install_lake_files(instance);
  sql_streams::install_system_tables(instance, state_->services);
  sql_streams::install_parquet_listing(instance, state_->services);
  for (const auto& function : {sql_streams::history_function(), sql_streams::helper_function(),
                               sql_streams::runs_function()}) {
    duckdb::CreateTableFunctionInfo info(function);
    info.internal = true;
    duckdb::Catalog::GetSystemCatalog(instance).CreateFunction(
        duckdb::CatalogTransaction::GetSystemTransaction(instance), info);
  }
  duckdb::StorageExtension::Register(
      instance.config, database_name,
      sql_streams::make_stream_storage([this, tenant](duckdb::ClientContext& context) {
        begin_statement(context, Caller{tenant});
      }));

  duckdb::PlannerExtension guard;
  guard.post_bind_function = [](duckdb::PlannerExtensionInput&, duckdb::BoundStatement& bound) {
    if (bound.plan) sql_streams::refuse_json_as_text(*bound.plan);
  };
  duckdb::PlannerExtension::Register(instance.config, guard);

  duckdb::OptimizerExtension last_steps;
  last_steps.optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                    duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    if (auto* const statement = sql_streams::Statement::current(input.context)) {
      statement->needs_listed_columns = sql_streams::lists_columns(*plan);
    }
    sql_streams::rank_scans(*plan);
    sql_streams::free_scan_order(*plan);
    sql_streams::report_scans(plan);
  };
  duckdb::OptimizerExtension::Register(instance.config, last_steps);

  const std::string name = database_name;
  const auto attached =
      duckdb::Connection(instance).Query("ATTACH '' AS " + name + " (TYPE " + name + ")");
  if (attached->HasError()) attached->ThrowError();
}

void StreamDatabase::allow_parquet(duckdb::ClientContext& context, bool is_allowed) {
  sql_streams::Statement::allow_parquet(context, is_allowed);
}

void StreamDatabase::begin_statement(duckdb::ClientContext& context, const Caller& caller,
                                     const ingest::Staging* staged) {
  const sql_streams::Staged own{staged, staged == nullptr ? 0 : staged->count()};
  sql_streams::Statement::begin(
      context, std::make_shared<sql_streams::Statement>(
                   state_->services.streams, state_->services.registry, state_->services.lake,
                   state_->summaries, caller, own));
}

void StreamDatabase::resolve_names(duckdb::ClientContext& context,
                                   duckdb::SQLStatement& statement) {
  sql_streams::respell_names(context, statement);
}

std::vector<std::string> StreamDatabase::end_statement(duckdb::ClientContext& context) {
  sql_streams::Statement* const statement = sql_streams::Statement::current(context);
  auto notices = statement == nullptr ? std::vector<std::string>() : statement->take_notices();
  sql_streams::Statement::end(context);
  return notices;
}

}  // namespace weir::sql
