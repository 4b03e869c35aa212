#include "sql_streams/system_tables.hpp"

#include "sql_streams/pushed_filters.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/table_access.hpp"
#include "workflows/service_state.hpp"

namespace weir::workflows {
namespace {

using duckdb::Value;
using sql_streams::any_bytes_as_text;
using sql_streams::SystemRows;

/// `weir_triggers` is where people look when triggers are behind, so it hardly waits for them.
constexpr std::chrono::milliseconds triggers_patience(500);
constexpr std::chrono::milliseconds errors_patience(10'000);

/// Gives the triggers some time for what has been acknowledged, and then opens the present state.
TenantId open_present(Service& service, const sql_streams::PushedFilters& wanted,
                      std::chrono::milliseconds patience, state::Draft& draft) {
  duckdb::ClientContext& context = wanted.context();
  const sql_streams::Statement& statement = *sql_streams::Statement::current(context);
  if (!service.is_idle() && statement.access() != nullptr &&
      statement.access()->awaits_triggers()) {
    std::ignore = service.state().await(
        statement.caller().tenant, [](const Concern&) { return true; }, patience,
        [&] { return context.IsInterrupted(); });
  }
  draft.begin(service.state().workshop.database.store().snapshot(), false);
  return statement.caller().tenant;
}

Value text_or_null(const std::string& text) {
  return text.empty() ? Value() : any_bytes_as_text(text);
}

SystemRows error_rows(Service& service, const sql_streams::PushedFilters& wanted) {
  state::Draft draft(service.state().workshop.database.store());
  const TenantId tenant = open_present(service, wanted, errors_patience, draft);
  const sql_streams::Allowed<int64_t> ids = wanted.allowed<int64_t>(0);
  for (const auto& [id, error] :
       walk_errors(draft, tenant, std::max<int64_t>(ids.least.value_or(0), 0))) {
    if (ids.greatest && id > *ids.greatest) break;
    const bool has_place = error.origin.is_known();
    Value event = text_or_null(error.event);
    event.Reinterpret(duckdb::LogicalType::JSON());
    std::vector<Value> row{Value::BIGINT(id),
                           Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(error.time)),
                           any_bytes_as_text(error.trigger),
                           text_or_null(error.stream),
                           has_place ? Value::INTEGER(error.origin.partition.value) : Value(),
                           has_place ? Value::BIGINT(error.origin.offset.value) : Value(),
                           any_bytes_as_text(error.sqlstate),
                           any_bytes_as_text(error.message),
                           text_or_null(error.context),
                           std::move(event)};
    co_yield std::move(row);
  }
}

const char* kind_of(const tables::Trigger& trigger) {
  constexpr std::array kinds{"before", "after", "after commit", "after slide", "every"};
  return kinds.at(std::to_underlying(trigger.timing));
}

/// One row of `weir_triggers`.
class TriggerListing {
 public:
  TriggerListing(Workshop& workshop, state::Draft& draft, const Caller& caller,
                 const tables::Definitions& definitions, const tables::TriggerHandle& trigger)
      : streams_(workshop.database.streams()),
        caller_(caller),
        definitions_(definitions),
        trigger_(*trigger),
        tally_(workshop.tallies.read(trigger->id)) {
    if (trigger->source && trigger->source->is_stream)
      stream_ = streams_.find(caller, StreamId(trigger->source->value));
    const std::optional<Listener> listener = as_listener(trigger);
    const auto home = listener ? home_of(*listener, definitions, streams_, caller) : std::nullopt;
    if (home) progress_.emplace(draft, trigger->id, *home);
  }

  [[nodiscard]] std::vector<Value> row() const {
    constexpr std::array states{"live", "paused", "behind"};
    const std::optional<std::string> halt = progress_ ? progress_->halt() : std::nullopt;
    return {any_bytes_as_text(trigger_.name),
            any_bytes_as_text(trigger_.schema),
            source(),
            kind_of(trigger_),
            halt ? "paused" : states.at(std::to_underlying(trigger_.state)),
            Value::BIGINT(lag()),
            Value::DOUBLE(tally_.rate),
            Value::BIGINT(static_cast<int64_t>(tally_.fired)),
            Value::BIGINT(static_cast<int64_t>(tally_.failures)),
            text_or_null(halt.value_or(tally_.last_error))};
  }

 private:
  [[nodiscard]] Value source() const {
    if (stream_) return any_bytes_as_text(stream_->name);
    if (!trigger_.source || trigger_.source->is_stream) return Value();
    const tables::Table& table = *definitions_.tables.at(tables::ObjectId(trigger_.source->value));
    return any_bytes_as_text(sql_streams::full_name(table.schema, table.name));
  }

  [[nodiscard]] int64_t lag() const {
    if (!progress_) return 0;
    int64_t lag = progress_->backlog_length();
    if (!stream_) return lag;
    std::vector<streams::PartitionRef> partitions;
    sql_streams::add_partitions_of(*stream_, partitions);
    const auto holdings = sql_streams::ask_holdings(streams_, caller_, partitions);
    const std::vector<Position> positions = progress_->positions(stream_->partition_count());
    for (size_t index = 0; index < holdings.size(); ++index) {
      const Result<streams::Holding>& held = holdings[index];
      const Offset next = std::max(positions[index].next, positions[index].silent_until).at;
      if (held) lag += held->end - std::clamp(next, held->first, held->end);
    }
    return lag;
  }

  streams::Streams& streams_;
  const Caller caller_;
  const tables::Definitions& definitions_;
  const tables::Trigger& trigger_;
  const Tallies::Reading tally_;
  streams::StreamHandle stream_;
  std::optional<Progress> progress_;
};

SystemRows trigger_rows(Service& service, const sql_streams::PushedFilters& wanted) {
  Workshop& workshop = service.state().workshop;
  state::Draft draft(workshop.database.store());
  const TenantId tenant = open_present(service, wanted, triggers_patience, draft);
  const tables::DefinitionsHandle definitions =
      workshop.database.definitions(tenant, workshop.database.store().snapshot());
  for (const auto& [id, trigger] : definitions->triggers)
    co_yield TriggerListing(workshop, draft, {tenant}, *definitions, trigger).row();
}

}  // namespace

void Service::install(duckdb::DatabaseInstance& instance) {
  using enum duckdb::LogicalTypeId;
  sql_streams::install_system_table(instance, {"weir_triggers",
                                               std::bind_front(trigger_rows, std::ref(*this)),
                                               {{"name", VARCHAR},
                                                {"schema", VARCHAR},
                                                {"source", VARCHAR},
                                                {"kind", VARCHAR},
                                                {"state", VARCHAR},
                                                {"lag", BIGINT},
                                                {"rate", DOUBLE},
                                                {"fired", BIGINT},
                                                {"failures", BIGINT},
                                                {"last_error", VARCHAR}}});
  sql_streams::install_system_table(instance, {"weir_errors",
                                               std::bind_front(error_rows, std::ref(*this)),
                                               {{"id", BIGINT},
                                                {"time", TIMESTAMP_TZ},
                                                {"trigger", VARCHAR},
                                                {"stream", VARCHAR},
                                                {"partition", INTEGER},
                                                {"offset", BIGINT},
                                                {"sqlstate", VARCHAR},
                                                {"message", VARCHAR},
                                                {"context", VARCHAR},
                                                {"event", duckdb::LogicalType::JSON()}}});
}

}  // namespace weir::workflows
