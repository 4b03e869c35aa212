#include "server/serve.hpp"

#include <csignal>

#include "api/api.hpp"
#include "api/backup_routes.hpp"
#include "ddl/statement.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/value_memory.hpp"
#include "groups/service.hpp"
#include "http/server.hpp"
#include "iceberg/routes.hpp"
#include "ingest/committer.hpp"
#include "kafka/server.hpp"
#include "lake/lake.hpp"
#include "pgwire/server.hpp"
#include "queues/service.hpp"
#include "registry/service.hpp"
#include "s3/store.hpp"
#include "s3/url.hpp"
#include "server/group_listing.hpp"
#include "server/machine.hpp"
#include "server/settings.hpp"
#include "server/status_routes.hpp"
#include "server/stop_request.hpp"
#include "server/units.hpp"
#include "sql/engine.hpp"
#include "sql/instance.hpp"
#include "streams/adoption.hpp"
#include "streams/local_storage.hpp"
#include "tier2/probe.hpp"
#include "txn/service.hpp"
#include "typing/fit_check.hpp"
#include "views/service.hpp"
#include "workflows/service.hpp"

namespace weir::server {
namespace {

net::Address advertised(net::Address listening, const Settings& settings) {
  if (!settings.advertise.host.empty()) {
    listening.host = settings.advertise.host;
  } else if (listening.host == "0.0.0.0" || listening.host == "::") {
    listening.host = host_name();
  }
  return listening;
}

/// If tier 2 is named by a URL, reaches it.
Status connect_tier2(streams::Options& storage) {
  if (!s3::Url::has_scheme(storage.tier2_directory)) return {};
  WEIR_LET(store, s3::open(std::exchange(storage.tier2_directory, {})));
  storage.remote_tier2 = store;
  return tier2::probe(*store, system_runtime().random());
}

/// Iceberg's settings for finding tier 2. Clients bring their own credentials.
http::Fields iceberg_storage(const streams::Options& storage) {
  if (!storage.remote_tier2) return {};
  const auto [region, endpoint] = s3::service_of(*storage.remote_tier2);
  if (endpoint.empty()) return {{"client.region", region}};
  return {{"client.region", region}, {"s3.endpoint", endpoint}, {"s3.path-style-access", "true"}};
}

/// The parts of a running server, each declared after those that it uses.
class Node {
 public:
  explicit Node(Settings settings) : settings_(std::move(settings)) {}

  /// Whatever the outcome, `stop` must follow.
  Status start() {
    WEIR_LET(kafka_listener, bind("kafka-listen", settings_.kafka_listen));
    WEIR_LET(sql_listener, bind("sql-listen", settings_.sql_listen));
    WEIR_LET(http_listener, bind("http-listen", settings_.http_listen));
    Advertisement advertisement{.kafka = advertised(settings_.kafka_listen, settings_),
                                .sql = advertised(settings_.sql_listen, settings_),
                                .limits = settings_.storage.limits};
    if (settings_.advertise.port != 0) advertisement.kafka.port = settings_.advertise.port;

    // First, so that `/ready` can tell a server that is recovering from one that is down.
    const http::Options http_options{
        {settings_.http_listen.host, advertised(settings_.http_listen, settings_).host},
        settings_.storage.limits.max_request_bytes};
    WEIR_TRY(keep(http_, http::Server::start(std::move(http_listener), memory_, http_options)));
    WEIR_TRY(connect_tier2(settings_.storage));
    WEIR_TRY(keep(streams_, streams::Streams::open(system_runtime(), system_disk(), memory_,
                                                   settings_.storage)));
    WEIR_TRY(keep(registry_, registry::Service::open(*streams_)));
    streams_->enforce_declarations(typing::make_schema_check(*streams_, *registry_));
    WEIR_TRY(keep(groups_, groups::Service::open(*streams_)));
    // Before any reader is served, since it ends the transactions that a crash left half done.
    WEIR_TRY(keep(transactions_, txn::Service::open(*streams_, *groups_)));
    WEIR_TRY(keep(queues_, queues::Service::open(*streams_, *groups_)));
    WEIR_TRY(open_tables());
    streams_->follow_consumers({std::bind_front(&groups::Service::positions, groups_.get()),
                                std::bind_front(&queues::Service::positions, queues_.get()),
                                [this](auto done) { done(workflows_->positions()); },
                                [this](auto done) { done(views_->positions()); }});
    committer_ = std::make_unique<ingest::Committer>(*streams_, *transactions_);
    WEIR_TRY(start_sql());
    WEIR_TRY(workflows_->start());
    WEIR_TRY(views_->start());
    WEIR_TRY(
        keep(kafka_, kafka::Server::start(
                         {*streams_, *groups_, *transactions_, *queues_}, std::move(kafka_listener),
                         {advertisement.kafka, usable_cores(), settings_.creates_on_first_use})));
    WEIR_TRY(keep(pgwire_, pgwire::Server::start(*engine_, std::move(sql_listener))));
    http::Routes routes = status_routes(advertisement);
    api::add_backup_routes(routes, *streams_, *lake_);
    iceberg::add_routes(routes, *streams_, *iceberg_, iceberg_storage(settings_.storage));
    api::add_routes(
        routes,
        {*streams_, *registry_, *committer_, *engine_, *workflows_, settings_.creates_on_first_use},
        version());
    http_->serve(std::move(routes));
    log::info("ready", {{"kafka", settings_.kafka_listen.to_string()},
                        {"sql", settings_.sql_listen.to_string()},
                        {"http", settings_.http_listen.to_string()}});
    return {};
  }

  Status stop() {
    if (streams_) streams::stop_waiting_for_tier2(*streams_);
    if (http_) http_->stop();
    if (pgwire_) pgwire_->stop();
    if (queues_) queues_->prepare_to_stop();
    if (kafka_) kafka_->stop();
    if (views_) views_->stop();
    if (workflows_) workflows_->stop();
    if (tables_) tables_->log().stop();
    if (iceberg_) iceberg_->stop();
    if (builder_) builder_->stop();
    if (engine_) engine_->stop();
    if (queues_) queues_->stop();
    if (transactions_) transactions_->stop();
    if (groups_) groups_->stop();
    if (registry_) registry_->stop();
    if (!streams_) return {};
    Status closed = streams_->close();
    // The check holds decoders of the registry's schemas.
    streams_->enforce_declarations(nullptr);
    return closed;
  }

 private:
  Status open_tables() {
    WEIR_TRY(keep(tables_, tables::Database::open(*streams_, *registry_, settings_.tables)));
    WEIR_TRY(ddl::remove_leftovers(*tables_));
    // The engine is made later, and no trigger runs before `start`.
    const auto connect = [this](TenantId tenant) {
      const sql::Instance& instance = *sql::or_raise(engine_->instance(tenant));
      return row_plans::Machine::Services{instance.database(), instance.streams(), *tables_};
    };
    workflows_ = std::make_unique<workflows::Service>(*tables_, connect);
    views_ = std::make_unique<views::Service>(*tables_, *workflows_, connect);
    streams_->guard_changes(std::bind_front(&views::Service::check_change, views_.get()));
    return {};
  }

  /// With what is derived from the streams for it.
  Status start_sql() {
    using lake_builder::Builder;
    WEIR_TRY(keep(lake_, lake::Lake::open(*streams_)));
    // A restored tier 2 has none of the files, which neither a query nor a check should trip on.
    if (streams::generation(*streams_) > 0) WEIR_TRY(lake_->sweep());
    // The builder needs the engine, so it comes after the steps that call it.
    const auto building = [this](auto step) -> sql::Upkeep {
      return [this, step](const auto&... arguments) { return (*builder_.*step)(arguments...); };
    };
    const auto publishing = [this](auto step) -> sql::Upkeep {
      return [this, step](const auto&... arguments) { return (*iceberg_.*step)(arguments...); };
    };
    // Unless the old snapshots have expired, the deletion would wait for them.
    const auto expire_and_delete = [this](const auto&... arguments) {
      return iceberg_->scrub(arguments...).and_then([&] {
        return builder_->delete_superseded(arguments...);
      });
    };
    engine_ = std::make_unique<sql::Engine>(
        sql::Services{.streams = *streams_,
                      .registry = *registry_,
                      .committer = *committer_,
                      .groups = group_listing(system_runtime(), *groups_, *queues_),
                      .checkpoint_steps = {building(&Builder::checkpoint),
                                           publishing(&iceberg::Service::checkpoint)},
                      .full_vacuum_steps = {building(&Builder::scrub), expire_and_delete},
                      .lake = lake_.get(),
                      .tables = tables_.get(),
                      .workflows = workflows_.get(),
                      .views = views_.get()});
    // This replaces DuckDB's allocator, which must not happen while the builder uses it.
    sql::limit_value_memory(memory_.query_bytes());
    builder_ = std::make_unique<Builder>(*streams_, *registry_, engine_->database(), *lake_,
                                         settings_.parquet);
    WEIR_TRY(keep(iceberg_, iceberg::Service::open({*streams_, *lake_, *builder_, *engine_},
                                                   settings_.iceberg)));
    builder_->start();
    return {};
  }

  /// Leaves the port that was bound in `address`.
  Result<std::unique_ptr<net::Listener>> bind(std::string_view flag, net::Address& address) const {
    auto listener = net::Listener::bind(address, settings_.insecure);
    if (!listener) return fail(listener.error().code, "--{}: {}", flag, listener.error().message);
    address = (*listener)->address();
    return listener;
  }

  template <typename Part>
  static Status keep(std::unique_ptr<Part>& member, Result<std::unique_ptr<Part>> started) {
    return std::move(started).transform([&](auto part) { member = std::move(part); });
  }

  Settings settings_;
  MemoryBudget memory_{settings_.memory_bytes};
  std::unique_ptr<streams::Streams> streams_;
  std::unique_ptr<registry::Service> registry_;
  std::unique_ptr<groups::Service> groups_;
  std::unique_ptr<txn::Service> transactions_;
  std::unique_ptr<queues::Service> queues_;
  std::unique_ptr<tables::Database> tables_;
  std::unique_ptr<workflows::Service> workflows_;
  std::unique_ptr<views::Service> views_;
  std::unique_ptr<ingest::Committer> committer_;
  std::unique_ptr<lake::Lake> lake_;
  std::unique_ptr<sql::Engine> engine_;
  std::unique_ptr<lake_builder::Builder> builder_;
  std::unique_ptr<iceberg::Service> iceberg_;
  std::unique_ptr<kafka::Server> kafka_;
  std::unique_ptr<pgwire::Server> pgwire_;
  std::unique_ptr<http::Server> http_;
};

/// Logs a failure, and returns whether there was none.
bool succeeded(const Status& status, std::string_view event) {
  if (status) return true;
  const auto& [code, message] = status.error();
  const char* const advice = code == ErrorCode::disk_full ? "; free space, then start again" : "";
  if (code == ErrorCode::not_owner) event = "this server no longer owns its tier 2";
  log::error(event, {{"error", message + advice}});
  return false;
}

}  // namespace

int serve(const Flags& flags) {
  Result<Settings> settings = resolve_settings(flags);
  if (!settings) {
    log::error("cannot start", {{"error", settings.error().message}});
    return 2;
  }
  log::set_level(settings->log_level);
  // Each would end the process where the failing call can report an error instead.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  log::info("starting", {{"version", version()},
                         {"data_dir", settings->storage.data_directory},
                         {"shards", settings->storage.shard_count},
                         {"memory", format_size(settings->memory_bytes)},
                         {"open_files", raise_open_file_limit()}});
  if (settings->insecure)
    log::warning("insecure: whoever can connect can read and delete all data");

  StopRequest stop_request;
  settings->storage.on_failure = [&](const Error& failure) { stop_request.report(failure); };
  Node node(std::move(*settings));
  bool is_clean = succeeded(node.start(), "cannot start");
  if (is_clean) {
    stop_request.wait();
    is_clean = succeeded(stop_request.outcome(),
                         "storage failed; check the disk, then start the server again to recover");
    log::info("stopping");
  }
  if (!succeeded(node.stop(), "cannot stop cleanly; the next start will recover") || !is_clean) {
    return 1;
  }
  log::info("stopped");
  return 0;
}

}  // namespace weir::server
