#include "sql_streams/run_scan.hpp"

#include <duckdb/catalog/catalog.hpp>

#include "sql_streams/helper_query.hpp"

namespace weir::sql_streams {
namespace {

constexpr const char* runs_name = "weir_runs";

duckdb::unique_ptr<duckdb::FunctionData> bind_runs(duckdb::ClientContext& context,
                                                   duckdb::TableFunctionBindInput& /*call*/,
                                                   duckdb::vector<duckdb::LogicalType>& types,
                                                   duckdb::vector<std::string>& names) {
  const Statement* const statement = Statement::current(context);
  if (statement == nullptr || !statement->plan_chosen_runs) {
    throw duckdb::BinderException("%s is for the server's own use", runs_name);
  }
  auto plan = duckdb::make_uniq<ScanPlan>(statement->plan_chosen_runs());
  types = plan->table.GetTypes();
  for (size_t place = 0; place < types.size(); ++place) names.push_back(helper_column(place));
  return plan;
}

}  // namespace

StreamTable& open_table(duckdb::ClientContext& context, const streams::StreamHandle& stream,
                        const Horizon* horizon) {
  Statement& statement = *Statement::current(context);
  // An entry needs a parent, although no query finds this one by name.
  duckdb::SchemaCatalogEntry& parent =
      duckdb::Catalog::GetSystemCatalog(*context.db)
          .GetSchema(duckdb::CatalogTransaction::GetSystemTransaction(*context.db), DEFAULT_SCHEMA);
  const NamedStream named{stream->name, stream};
  const std::shared_ptr<StreamTable> table =
      StreamTable::make(context, statement, parent, named, horizon);
  statement.keep(table);
  return *table;
}

void choose_runs(duckdb::ClientContext& context, StreamTable& table, std::vector<HistoryRun> runs,
                 Reading reading) {
  Statement::current(context)->plan_chosen_runs = [&table, runs = std::move(runs), reading] {
    ScanPlan plan(table, ScanPlan::Purpose::runs);
    plan.image = Image::either;
    plan.runs = runs;
    plan.reads_parquet = reading == Reading::any;
    return plan;
  };
}

duckdb::TableFunction runs_function() {
  duckdb::TableFunction function = helper_function();
  function.name = runs_name;
  function.arguments.clear();
  function.bind = bind_runs;
  return function;
}

}  // namespace weir::sql_streams
