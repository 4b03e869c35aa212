#include "row_plans/machine.hpp"

#include <algorithm>

#include "dialect/functions.hpp"
#include "registry/service.hpp"
#include "row_plans/access.hpp"
#include "row_plans/machine_state.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/view_parser.hpp"

namespace weir::row_plans {
namespace {

std::shared_ptr<MachineAccess> begin_binding(Machine& machine) {
  auto access = std::make_shared<MachineAccess>(machine, MachineAccess::Purpose::binding);
  machine.services().streams.begin_statement(machine.context(), machine.transaction().caller(),
                                             nullptr, access);
  return access;
}

/// Whether a stream or a view that was named has changed since the last call.
bool has_catalog_moved(Machine::State& state, const Caller& caller) {
  const tables::Database& database = state.services.tables;
  const uint64_t changes = database.registry().change_count();
  const uint64_t version = database.streams().catalog_version();
  const bool has_new_schemas = std::exchange(state.registry_changes, changes) != changes;
  const bool is_edited = std::exchange(state.catalog_version, version) != version;
  if (has_new_schemas && !state.followed.empty()) return true;
  if (!is_edited) return false;
  return state.follows_views || std::ranges::any_of(state.followed, [&](const auto& entry) {
           return database.streams().find(caller, entry.second->id) != entry.second;
         });
}

}  // namespace

Connection::Connection(duckdb::DatabaseInstance& instance) : connection_(instance) {
  sql::install_view_parser(context());
}

void Connection::apply(const sql::Settings& settings, int32_t process_id) {
  if (settings_ == settings && process_id_ == process_id) return;
  sql::StreamDatabase::apply(context(), settings, process_id);
  settings_ = settings;
  process_id_ = process_id;
  search_path_ = settings.search_path();
}

void Connection::set_search_path(const std::vector<std::string>& schemas) {
  if (schemas == search_path_) return;
  sql::StreamDatabase::set_search_path(context(), schemas);
  search_path_ = schemas;
}

Machine::State::State(const Services& given)
    : services(given),
      allowance(given.tables.streams().memory()),
      catalog_version(given.tables.streams().catalog_version()),
      registry_changes(given.tables.registry().change_count()) {
  binding.apply(settings, process_id);
  binding.context().transaction.SetAutoCommit(false);
}

Machine::Machine(const Services& services, const Caller& caller, Linkage& linkage)
    : transaction_(services.tables, caller),
      linkage_(linkage),
      state_(std::make_unique<State>(services)) {
  // Some of the catalog's functions look names up as they run.
  begin_binding(*this);
}

Machine::~Machine() = default;

duckdb::ClientContext& Machine::context() const { return state_->binding.context(); }

const Machine::Services& Machine::services() const { return state_->services; }

const std::vector<std::string>& Machine::search_path() const { return state_->search_path; }

void Machine::configure(const sql::Settings& settings, int32_t process_id) {
  State& state = *state_;
  if (state.settings == settings && state.process_id == process_id) return;
  std::string time_zone = settings.time_zone();
  std::vector<std::string> schemas = settings.search_path();
  if (time_zone == state.time_zone && schemas == state.search_path &&
      process_id == state.process_id) {
    sql::publish_session(context(), settings, process_id);
  } else {
    state.binding.apply(settings, process_id);
    state.time_zone = std::move(time_zone);
    state.search_path = std::move(schemas);
    state.process_id = process_id;
    state.is_stale = true;
  }
  state.settings = settings;
  transaction_.allows_stale = settings.allows_stale();
}

uint64_t Machine::generation() {
  State& state = *state_;
  if (has_catalog_moved(state, transaction_.caller()) || state.is_stale ||
      state.definitions != transaction_.definitions()) [[unlikely]] {
    state.definitions = transaction_.definitions();
    state.followed.clear();
    state.follows_views = false;
    state.is_stale = false;
    ++state.generation;
    begin_binding(*this);
  }
  return state.generation;
}

void Machine::follow(const streams::StreamHandle& stream) {
  state_->followed.try_emplace(stream->id.value, stream);
}

CatalogUse::CatalogUse(Machine& machine, const Scope& scope)
    : connection_(machine.state().binding),
      outer_statement_(sql_streams::Statement::current(machine.context())->shared_from_this()),
      outer_path_(connection_.search_path()) {
  connection_.set_search_path(machine.search_path(scope));
  streams_ = &begin_binding(machine)->streams();
  sql_streams::Statement::current(machine.context())->pinned = scope.pinned;
}

CatalogUse::~CatalogUse() {
  sql_streams::Statement::begin(connection_.context(), std::move(outer_statement_));
  connection_.set_search_path(outer_path_);
}

}  // namespace weir::row_plans
