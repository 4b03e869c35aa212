#include <duckdb/main/database.hpp>

#include "base/wall_clock.hpp"
#include "dialect/kernels.hpp"
#include "dialect/system_catalog.hpp"
#include "sql/activity.hpp"
#include "sql_streams/system_tables.hpp"

namespace weir::sql {
namespace {

using duckdb::Value;

const char* state_of(const ActivityReport& report) {
  if (!report.resting_in) return "active";
  switch (*report.resting_in) {
    case TransactionStatus::idle:
      return "idle";
    case TransactionStatus::open:
      return "idle in transaction";
    case TransactionStatus::failed:
      return "idle in transaction (aborted)";
  }
  std::unreachable();
}

sql_streams::SystemRows query_rows(const Activities& activities, TenantId tenant) {
  const Settings::Index application = Settings::find("application_name").value();
  for (const ActivityReport& report : activities.list(tenant)) {
    std::vector<Value> row{Value::INTEGER(report.process_id), std::string(default_user),
                           sql_streams::any_bytes_as_text(report.settings[application]),
                           state_of(report)};
    if (report.started_at != 0) {
      const int64_t until = report.resting_in ? report.ended_at : wall_microseconds();
      row.insert(row.end(), {sql_streams::any_bytes_as_text(report.text),
                             Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(report.started_at)),
                             Value::INTERVAL(0, 0, until - report.started_at),
                             Value::BIGINT(static_cast<int64_t>(report.rows))});
    }
    co_yield std::move(row);
  }
}

}  // namespace

void install_activity_functions(duckdb::DatabaseInstance& database, const Activities& activities,
                                TenantId tenant) {
  using enum duckdb::LogicalTypeId;
  sql_streams::install_system_table(
      database, {"weir_queries",
                 [&activities, tenant](auto&) { return query_rows(activities, tenant); },
                 {{"session", INTEGER},
                  {"user_name", VARCHAR},
                  {"application", VARCHAR},
                  {"state", VARCHAR},
                  {"query", VARCHAR},
                  {"started_at", TIMESTAMP_TZ},
                  {"elapsed", INTERVAL},
                  {"rows", BIGINT}}});

  duckdb::ScalarFunction cancel(
      "pg_cancel_backend", {BIGINT}, BOOLEAN,
      [&activities, tenant](duckdb::DataChunk& arguments, auto&, duckdb::Vector& result) {
        map_values<int64_t>(arguments, result, [&](int64_t session) {
          return std::in_range<int32_t>(session) &&
                 activities.cancel(tenant, static_cast<int32_t>(session));
        });
      });
  cancel.SetStability(duckdb::FunctionStability::VOLATILE);
  SystemCatalog(database).add(std::move(cancel));
}

}  // namespace weir::sql
