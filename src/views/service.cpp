#include "views/service.hpp"

#include <fmt/format.h>

#include <shared_mutex>
#include <thread>

#include "views/build.hpp"
#include "views/erasure.hpp"
#include "views/listing.hpp"
#include "views/subscriber.hpp"

namespace weir::views {
namespace {

constexpr std::chrono::milliseconds mending_poll_interval(10);

/// Frees what builds had stored when a crash cut them short.
void sweep(tables::Database& database) {
  std::set<ObjectId> families;
  for (const TenantId tenant : database.tenants()) {
    const tables::DefinitionsHandle definitions = database.definitions(tenant);
    for (const auto& [id, view] : definitions->views) {
      families.insert({view->build, view->audience});
      if (view->target) continue;
      for (const tables::Index& index : definitions->tables.at(id)->indexes)
        families.insert(state::family_of(index.space));
    }
  }
  std::set<state::SpaceId> strays;
  for (uint8_t lane = 0; lane < state::lane_count; ++lane) {
    for (const state::SpaceId space : database.store().spaces_in(state::LaneId(lane))) {
      if (state::is_derived(space) && !families.contains(state::family_of(space)))
        strays.insert(space);
    }
  }
  if (strays.empty()) return;
  tables::Transaction transaction(database, {});
  transaction.begin(state::all_lanes);
  for (const state::SpaceId space : strays) transaction.draft().drop(space);
  transaction.commit();
}

}  // namespace

struct Service::State {
  Site& site(TenantId tenant) {
    {
      const std::shared_lock lock(mutex);
      if (const auto found = sites.find(tenant); found != sites.end()) return found->second;
    }
    const std::scoped_lock lock(mutex);
    return sites.try_emplace(tenant, workshop, tenant).first->second;
  }

  /// Whether one that matters has failed, and may yet be rebuilt.
  bool awaits_mending(const Site& own, const Moment& moment,
                      const std::function<bool(const tables::Table&)>& matters) const {
    const tables::DefinitionsHandle definitions =
        workshop.database.definitions(own.caller.tenant, moment.base.snapshot);
    state::Draft draft(workshop.database.store());
    draft.begin(moment.derived, false);
    return std::ranges::any_of(
        definitions->views | std::views::values, [&](const tables::ViewHandle& view) {
          if (view->target || !own.mending_failure(*view).empty()) return false;
          const tables::Table& table = *definitions->tables.at(view->id);
          return matters(table) && !Ledger::load(draft, *view).value().failure.empty();
        });
  }

  const Workshop workshop;
  std::shared_mutex mutex;
  std::map<TenantId, Site> sites;
  std::map<TenantId, std::pair<uint64_t, std::shared_ptr<const Concern>>> concerns;
  /// Set once any tenant has had a view.
  std::atomic<bool> is_in_use = false;
};

Service::Service(tables::Database& database, workflows::Service& workflows, Connect connect)
    : state_(std::make_unique<State>(
          Workshop{database, workflows, std::move(connect), wall_microseconds()})) {
  database.news().on_end = [this] {
    const std::shared_lock lock(state_->mutex);
    for (const auto& [tenant, site] : state_->sites) {
      if (Runner* const runner = site.started_runner()) runner->stir();
    }
  };
}

Service::~Service() { stop(); }

Status Service::start() {
  tables::Database& database = state_->workshop.database;
  // On a full disk they stay until the next start.
  std::ignore = sql::catching([&] { sweep(database); });
  for (const TenantId tenant : database.tenants()) {
    const tables::DefinitionsHandle definitions = database.definitions(tenant);
    if (definitions->views.empty() &&
        std::ranges::none_of(definitions->tables,
                             [](const auto& entry) { return entry.second->capture.has_value(); }))
      continue;
    state_->is_in_use = true;
    std::ignore = state_->site(tenant).runner();
  }
  return {};
}

void Service::stop() {
  std::shared_lock lock(state_->mutex);
  std::vector<Site*> sites;
  for (auto& [tenant, site] : state_->sites) sites.push_back(&site);
  lock.unlock();
  for (Site* site : sites) site->stop();
}

void Service::install(duckdb::DatabaseInstance& instance) {
  sql_streams::install_system_table(
      instance, view_listing([this](TenantId tenant) -> Site& { return state_->site(tenant); }));
}

std::shared_ptr<const Concern> Service::concern(const Caller& caller) {
  if (!state_->is_in_use) return nullptr;
  const tables::Database& database = state_->workshop.database;
  const uint64_t catalog_version = database.streams().catalog_version();
  const tables::DefinitionsHandle definitions = database.definitions(caller.tenant);
  if (definitions->views.empty()) return nullptr;
  {
    const std::shared_lock lock(state_->mutex);
    const auto known = state_->concerns.find(caller.tenant);
    if (known != state_->concerns.end() && known->second.first == catalog_version &&
        known->second.second->definitions == definitions)
      return known->second.second;
  }
  auto made = std::make_shared<const Concern>(database.streams(), caller, definitions);
  const std::scoped_lock lock(state_->mutex);
  state_->concerns[caller.tenant] = {catalog_version, made};
  return made;
}

Moment Service::await(const Caller& caller, bool needs_cut,
                      const std::function<bool(const tables::Table&)>& matters, Instant deadline,
                      const CheckCancel& check_cancel) {
  Site& site = state_->site(caller.tenant);
  Runner& runner = site.runner();
  while (std::optional<Moment> moment = runner.await(needs_cut, deadline, check_cancel)) {
    if (!runner.has_failed_views() || std::chrono::steady_clock::now() > deadline ||
        !state_->awaits_mending(site, *moment, matters))
      return *std::move(moment);
    moment.reset();
    std::this_thread::sleep_for(mending_poll_interval);
    check_cancel();
  }
  sql::raise(sql::Failure{
      .condition = sql::Condition::query_canceled,
      .message = "views have not caught up with the writes that were acknowledged before this read",
      .hint = "weir_views shows the lag. SET weir.allow_stale = on reads at once.",
      .detail = runner.trouble()});
}

std::vector<rows::Field> Service::describe(const Caller& caller, const Creation& creation) {
  return outline_view(state_->site(caller.tenant), creation).columns;
}

void Service::create(const Caller& caller, const Creation& creation,
                     const CheckCancel& check_cancel, const Install& install) {
  Site& site = state_->site(caller.tenant);
  state_->is_in_use = true;
  {
    const auto turn = site.take_turn(check_cancel);
    views::create(site, creation, check_cancel, install);
  }
  // The view exists by now, so a cancel only ends the wait for its stream or its topic.
  std::ignore = sql::catching([&] {
    for (bool has_backlog = true; has_backlog;) {
      const Runner::Pause pause(site.runner(), check_cancel);
      has_backlog = pause.flow().has_backlog();
    }
  });
}

void Service::refresh(const Caller& caller, ObjectId view, bool forces,
                      const CheckCancel& check_cancel) {
  Site& site = state_->site(caller.tenant);
  const auto turn = site.take_turn(check_cancel);
  rebuild(site, view, forces, check_cancel);
}

std::vector<std::string> Service::around_erasure(const Caller& caller, StreamId stream,
                                                 const CheckCancel& check_cancel,
                                                 const std::function<void()>& erase) {
  return views::around_erasure(state_->site(caller.tenant), stream, check_cancel, erase);
}

void Service::forget_changes(const Caller& caller, const CheckCancel& check_cancel) {
  if (concern(caller)) views::forget_changes(state_->site(caller.tenant), check_cancel);
}

std::unique_ptr<Subscription> Service::subscribe(const Caller& caller, ObjectId view,
                                                 const SubscriptionOptions& options,
                                                 const CheckCancel& check_cancel) {
  return views::subscribe(state_->site(caller.tenant), view, options, check_cancel);
}

std::string Service::explain(const Caller& caller, ObjectId view, const CheckCancel& check_cancel) {
  return views::explain(state_->site(caller.tenant), view, check_cancel);
}

std::vector<streams::Position> Service::positions() const {
  tables::Database& database = state_->workshop.database;
  const state::Snapshot snapshot = database.store().snapshot();
  state::Draft draft(database.store());
  draft.begin(snapshot, false);
  std::vector<streams::Position> positions;
  for (const TenantId tenant : database.tenants()) {
    const tables::DefinitionsHandle definitions = database.definitions(tenant, snapshot);
    for (const auto& [id, view] : definitions->views) {
      const Ledger ledger = Ledger::load(draft, *view).value();
      for (const auto& [input, read] : std::views::zip(view->inputs, ledger.inputs)) {
        for (PartitionId partition; const Position& position : read.positions) {
          Offset first = position.next;
          for (const Position::Undecided& waiting : position.undecided)
            first = std::min(first, waiting.unread);
          positions.push_back({tenant,
                               "view " + std::to_string(id.value),
                               {StreamId(input.relation.value), partition},
                               first});
          partition = partition + 1;
        }
      }
    }
  }
  return positions;
}

Status Service::check_change(const streams::Stream& stream,
                             const catalog::StreamConfig* config) const {
  const tables::DefinitionsHandle definitions =
      state_->workshop.database.definitions(stream.tenant);
  if (config != nullptr) {
    streams::Stream changed = stream;
    changed.config = *config;
    const auto could_not_follow = [&](const tables::ViewHandle& view) {
      const View::Rules& rules = view->input({true, stream.id.value})->rules;
      return view->target && rules == rules_of(stream) && rules != rules_of(changed);
    };
    if (std::ranges::none_of(definitions->views_on({true, stream.id.value}), could_not_follow))
      return {};
    return fail(ErrorCode::invalid_argument,
                "cannot change compact, dedupe or envelope on stream {}, which a derived stream "
                "reads; drop that first",
                stream.name);
  }
  if (definitions->view_into(stream.id))
    return fail(ErrorCode::invalid_argument,
                "cannot delete stream {}, which a query fills; use DROP STREAM in SQL",
                stream.name);
  if (definitions->views_on({true, stream.id.value}).empty()) return {};
  return fail(ErrorCode::invalid_argument,
              "cannot delete stream {}, which a view reads; drop the view first, in a transaction "
              "of its own",
              stream.name);
}

}  // namespace weir::views
