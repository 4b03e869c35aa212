#include "sql_streams/helper_query.hpp"

#include <absl/strings/str_replace.h>

#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/connection.hpp>

#include "sql_streams/scan.hpp"

namespace weir::sql_streams {
namespace {

constexpr const char* helper_name = "weir_helper_scan";

struct HelperState final : duckdb::ClientContextState {
  explicit HelperState(const HelperInput& given) : input(given) {}

  const HelperInput& input;
};

/// While an exception unwinds, DuckDB frees a connection without stopping its tasks.
struct HelperConnection : duckdb::Connection {
  using Connection::Connection;
  ~HelperConnection() {
    context->Interrupt();
    context->CancelTransaction();
  }
};

duckdb::unique_ptr<duckdb::FunctionData> bind_helper(duckdb::ClientContext& context,
                                                     duckdb::TableFunctionBindInput& call,
                                                     duckdb::vector<duckdb::LogicalType>& types,
                                                     duckdb::vector<std::string>& names) {
  const auto state = context.registered_state->Get<HelperState>(helper_name);
  if (!state) throw duckdb::BinderException("%s is for the server's own use", helper_name);
  const ScanPlan& helped = state->input.helped;
  types = helped.table.GetTypes();
  for (size_t place = 0; place < types.size(); ++place) names.push_back(helper_column(place));
  auto plan = duckdb::make_uniq<ScanPlan>(helped.table, ScanPlan::Purpose::helper);
  plan->image = call.inputs.front().GetValue<bool>() ? Image::before : Image::after;
  plan->bounds = state->input.bounds;
  plan->visibility = state->input.visibility;
  plan->tally = helped.helper_tally;
  return plan;
}

}  // namespace

std::string helper_column(size_t place) { return "column" + std::to_string(place); }

void run_helper(duckdb::ClientContext& context, const HelperInput& input, const std::string& query,
                const std::function<void(duckdb::DataChunk&)>& take) {
  HelperConnection connection(*context.db);
  connection.context->registered_state->GetOrCreate<HelperState>(helper_name, input);
  const auto check = [&](const duckdb::BaseQueryResult& result) {
    if (context.IsInterrupted()) throw duckdb::InterruptException();
    if (result.HasError()) result.ThrowError();
  };
  // Hidden columns cannot be selected through a WITH query.
  const std::string from = std::string("FROM ") + helper_name;
  const auto pending = connection.PendingQuery(
      absl::StrReplaceAll(query,
                          {{"FROM records", from + "(false)"}, {"FROM befores", from + "(true)"}}),
      duckdb::QueryResultOutputType::ALLOW_STREAMING);
  check(*pending);
  using Progress = duckdb::PendingExecutionResult;
  for (auto progress = Progress::RESULT_NOT_READY;
       !duckdb::PendingQueryResult::IsResultReady(progress);) {
    if (progress != Progress::RESULT_NOT_READY) pending->WaitForTask();
    progress = pending->ExecuteTask();
    check(*pending);
  }
  const auto result = pending->Execute();
  check(*result);
  while (true) {
    const auto rows = result->Fetch();
    check(*result);
    if (!rows) return;
    take(*rows);
  }
}

duckdb::TableFunction helper_function() {
  duckdb::TableFunction function = scan_function();
  function.name = helper_name;
  function.arguments = {duckdb::LogicalType::BOOLEAN};
  function.bind = bind_helper;
  function.get_bind_info = nullptr;
  function.get_virtual_columns = [](duckdb::ClientContext&,
                                    duckdb::optional_ptr<duckdb::FunctionData>) {
    return hidden_columns(static_cast<size_t>(SystemColumn::is_shown) + 1);
  };
  return function;
}

}  // namespace weir::sql_streams
