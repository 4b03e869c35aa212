#include "sql_streams/stream_database.hpp"

#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/planner/bound_statement.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include "sql_streams/background_inference.hpp"
#include "sql_streams/catalog.hpp"
#include "sql_streams/json_guard.hpp"
#include "sql_streams/listing.hpp"
#include "sql_streams/name_resolution.hpp"
#include "sql_streams/system_tables.hpp"

namespace weir::sql {

struct StreamDatabase::State {
  const Services services;
  streams::Streams& streams = services.streams;
  sql_streams::Summaries summaries{streams};
  sql_streams::BackgroundInference background{streams, summaries};
};

StreamDatabase::StreamDatabase(Services services)
    : state_(std::make_unique<State>(std::move(services))) {}

StreamDatabase::~StreamDatabase() = default;

void StreamDatabase::stop() { state_->background.stop(); }

void StreamDatabase::attach(duckdb::DatabaseInstance& instance, TenantId tenant) {
  state_->background.add_tenant(tenant);
  sql_streams::install_system_tables(instance, state_->streams, state_->services.groups);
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

  duckdb::OptimizerExtension listing;
  listing.optimize_function = [](duckdb::OptimizerExtensionInput& input,
                                 duckdb::unique_ptr<duckdb::LogicalOperator>& plan) {
    if (auto* const statement = sql_streams::Statement::current(input.context)) {
      statement->needs_listed_columns = sql_streams::lists_columns(*plan);
    }
  };
  duckdb::OptimizerExtension::Register(instance.config, listing);

  const std::string name = database_name;
  const auto attached =
      duckdb::Connection(instance).Query("ATTACH '' AS " + name + " (TYPE " + name + ")");
  if (attached->HasError()) attached->ThrowError();
}

void StreamDatabase::begin_statement(duckdb::ClientContext& context, const Caller& caller) {
  sql_streams::Statement::begin(context, std::make_shared<sql_streams::Statement>(
                                             state_->streams, state_->summaries, caller));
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
