#include "sql_streams/stream_database.hpp"

#include <duckdb/catalog/catalog_search_path.hpp>
#include <duckdb/main/client_data.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/planner/bound_statement.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include "dialect/asof_nulls.hpp"
#include "dialect/functions.hpp"
#include "dialect/marked_inequalities.hpp"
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
#include "sql_streams/routine_entries.hpp"
#include "sql_streams/run_scan.hpp"
#include "sql_streams/scan_report.hpp"
#include "sql_streams/system_tables.hpp"
#include "sql_streams/table_listing.hpp"
#include "tables/database.hpp"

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
  sql_streams::install_routine_rows(instance);
  sql_streams::install_transaction_functions(instance);
  sql_streams::install_system_tables(instance, state_->services);
  sql_streams::install_system_table(instance, sql_streams::table_listing(state_->services));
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

  duckdb::OptimizerExtension own_steps;
  own_steps.pre_optimize_function = [](duckdb::OptimizerExtensionInput&,
                                       duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    guard_marked_inequalities(*plan);
  };
  own_steps.optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                   duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    if (auto* const statement = sql_streams::Statement::current(input.context)) {
      statement->needs_listed_columns = sql_streams::lists_columns(*plan);
    }
    keep_null_times_unmatched(*plan);
    sql_streams::rank_scans(*plan);
    sql_streams::free_scan_order(*plan);
    sql_streams::report_scans(plan);
  };
  duckdb::OptimizerExtension::Register(instance.config, own_steps);

  const std::string name = database_name;
  const auto attached =
      duckdb::Connection(instance).Query("ATTACH '' AS " + name + " (TYPE " + name + ")");
  if (attached->HasError()) attached->ThrowError();
}

bool StreamDatabase::apply(duckdb::ClientContext& context, const Settings& settings,
                           int32_t process_id) {
  // Set directly, because the configuration is locked against SET.
  duckdb::ExtensionOption option;
  WEIR_ASSERT(context.db->config.TryGetExtensionOption("TimeZone", option));
  duckdb::Value zone(settings.time_zone());
  option.set_function(context, duckdb::SetScope::SESSION, zone);
  context.config.user_settings.SetUserSetting(option.setting_index.GetIndex(), zone);
  set_search_path(context, settings.search_path());
  sql_streams::Statement::allow_parquet(context,
                                        settings[Settings::find("weir.parquet").value()] == "on");
  publish_session(context, settings, process_id);
  return zone.ToString() == "UTC" || zone.ToString() == "Etc/UTC";
}

void StreamDatabase::set_search_path(duckdb::ClientContext& context,
                                     const std::vector<std::string>& schemas) {
  duckdb::vector<duckdb::CatalogSearchEntry> path;
  for (const std::string& schema : schemas) {
    if (!schema.empty()) path.emplace_back(database_name, schema);
  }
  context.client_data->catalog_search_path->Set(path, duckdb::CatalogSetPathType::SET_DIRECTLY);
}

void StreamDatabase::begin_statement(duckdb::ClientContext& context, const Caller& caller,
                                     const ingest::Staging* staged,
                                     std::shared_ptr<sql_streams::TableAccess> access) {
  const sql_streams::Staged own{staged, staged == nullptr ? 0 : staged->count()};
  const Services& services = state_->services;
  auto statement =
      std::make_shared<sql_streams::Statement>(services.streams, services.registry, services.lake,
                                               state_->summaries, caller, own, std::move(access));
  if (services.tables != nullptr) statement->store = &services.tables->store();
  sql_streams::Statement::begin(context, std::move(statement));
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
