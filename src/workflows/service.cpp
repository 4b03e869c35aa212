#include "workflows/service.hpp"

#include <absl/cleanup/cleanup.h>

#include "workflows/changeover.hpp"
#include "workflows/service_state.hpp"

namespace weir::workflows {
namespace {

/// Their queries of streams also find `events`, which the client's session no longer has.
void run_followups(Steps& steps, Surveys& surveys, std::span<const commits::Events> events) {
  tables::Transaction& transaction = steps.processor().transaction();
  if (events.empty()) return Cascade(steps, surveys).run({});
  std::optional<ingest::Staging> staging;
  const auto stage = [&]() -> const ingest::Staging* {
    if (!staging) staging.emplace(transaction.database().streams());
    for (const commits::Events& one : events.subspan(staging->count())) {
      const Status added = staging->add(one.stream, {{one.partition, one.batch}});
      sql::or_raise(added.transform_error(sql::to_failure));
    }
    return &*staging;
  };
  auto sessions = std::exchange(transaction.surroundings.staged, stage);
  const absl::Cleanup give_back = [&] { transaction.surroundings.staged = std::move(sessions); };
  Cascade(steps, surveys).run({});
}

}  // namespace

Service::State::State(tables::Database& database, Connect connect)
    : workshop{database, std::move(connect), [this] { replan(); }, [this] { follow_catalog(); }} {}

void Service::State::replan() {
  const streams::Streams& streams = workshop.database.streams();
  const std::scoped_lock lock(mutex);
  if (workshop.is_stopping) return;
  const uint64_t catalog_version = streams.catalog_version();
  for (const auto& [assignment, runner] : runners) runner->replan();
  dropped.clear();
  for (const TenantId tenant : workshop.database.tenants()) {
    const tables::DefinitionsHandle definitions = workshop.database.definitions(tenant);
    for (const Listener& listener : listeners_of(*definitions)) {
      const auto home = home_of(listener, *definitions, streams, {tenant});
      if (!home) dropped.emplace_back(tenant, *listener.stream);
      const auto assignment = Assignment::of(listener, tenant, home);
      if (assignment && !runners.contains(*assignment))
        runners.emplace(*assignment, std::make_shared<Runner>(workshop, *assignment));
    }
  }
  if (!runners.empty()) followed_catalog = catalog_version;
}

void Service::State::follow_catalog() {
  const streams::Streams& streams = workshop.database.streams();
  std::unique_lock lock(mutex);
  const uint64_t version = streams.catalog_version();
  if (runners.empty() || followed_catalog == version) return;
  for (const auto& [tenant, stream] : dropped) {
    if (!streams.find({tenant}, stream)) continue;
    // Its runner may not exist, and a read must not get ahead of it.
    lock.unlock();
    return replan();
  }
  for (const auto& [assignment, runner] : runners) runner->stir();
  followed_catalog = version;
}

std::vector<std::shared_ptr<Runner>> Service::State::runners_of(TenantId tenant, bool is_behind) {
  const std::scoped_lock lock(mutex);
  std::vector<std::shared_ptr<Runner>> found;
  for (const auto& [assignment, runner] : runners) {
    if (assignment.tenant == tenant && assignment.is_behind == is_behind) found.push_back(runner);
  }
  return found;
}

Service::Service(tables::Database& database, Connect connect)
    : state_(std::make_unique<State>(database, std::move(connect))) {}

Service::~Service() { stop(); }

Status Service::start() {
  state_->replan();
  return {};
}

void Service::stop() {
  std::unique_lock lock(state_->mutex);
  state_->workshop.is_stopping = true;
  const auto runners = state_->runners;
  lock.unlock();
  for (const auto& [assignment, runner] : runners) runner->stop();
}

bool Service::is_idle() const {
  const uint64_t followed = state_->followed_catalog;
  return followed == State::no_runners ||
         (followed == state_->workshop.database.streams().catalog_version() &&
          *state_->workshop.busy_count == 0);
}

sql::Outcome<void> Service::await(TenantId tenant,
                                  const std::function<bool(tables::RelationId)>& matters,
                                  std::chrono::milliseconds timeout,
                                  const commits::Log::IsCancelled& is_cancelled) {
  if (is_idle()) return {};
  const auto may_write = [&](const Concern& concern) {
    return concern.survey->is_open_ended || std::ranges::any_of(concern.survey->writes, matters);
  };
  return state_->await(tenant, may_write, timeout, is_cancelled);
}

sql::Outcome<void> Service::State::await(TenantId tenant, const Runner::Matters& matters,
                                         std::chrono::milliseconds timeout,
                                         const commits::Log::IsCancelled& is_cancelled) {
  follow_catalog();
  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  // What live triggers emit is input to those that are behind.
  for (const bool is_behind : {false, true}) {
    std::vector<std::pair<std::shared_ptr<Runner>, Runner::Ticket>> asked;
    for (std::shared_ptr<Runner>& runner : runners_of(tenant, is_behind)) {
      if (const auto ticket = runner->ask(matters)) asked.emplace_back(std::move(runner), *ticket);
    }
    for (const auto& [runner, ticket] : asked) {
      WEIR_LET(version, runner->await(ticket, matters, deadline, is_cancelled));
      const Status published = workshop.database.log().await(version, [&] {
        return (is_cancelled && is_cancelled()) || std::chrono::steady_clock::now() > deadline;
      });
      if (!published) {
        return sql::refuse(sql::Condition::query_canceled,
                           "what triggers have done is not durable yet: {}",
                           published.error().message);
      }
    }
  }
  return {};
}

state::Version Service::commit(reactions::Processor& processor,
                               std::vector<commits::Events> events) {
  Workshop& workshop = state_->workshop;
  tables::Transaction& transaction = processor.transaction();
  const bool redefines = transaction.definitions() != transaction.first_definitions();
  if (redefines) {
    transaction.draft().hold(state::all_lanes);
    if (transaction.is_outdated()) throw state::LanesWanted{state::all_lanes};
  }
  Steps steps(processor);
  if (!transaction.followups().empty()) {
    if (redefines) processor.refresh();
    run_followups(steps, workshop.surveys, events);
  }
  tables::DefinitionsHandle before;
  tables::DefinitionsHandle after;
  if (redefines) {
    change_over(transaction, events);
    before = transaction.first_definitions();
    after = transaction.definitions();
  }
  const state::Version version = transaction.commit({}, std::move(events));
  workshop.tallies.add_firings(processor);
  workshop.tallies.add_mishaps(steps.mishaps());
  if (redefines) workshop.tallies.forget_dropped(*before, *after);
  if (redefines || steps.has_halted()) state_->replan();
  return version;
}

void Service::check(reactions::Processor& processor, const tables::TriggerHandle& trigger) {
  processor.refresh();
  std::ignore = processor.firing(trigger).reach();
  if (const Survey survey = make_survey(processor, trigger->id); survey.crossing)
    sql::raise(*survey.crossing);
  if (!trigger->source || !trigger->source->is_stream) return;
  check_watchable(*row_plans::find_relation(processor.machine(), *trigger->source).stream);
}

std::vector<streams::Position> Service::positions() const {
  tables::Database& database = state_->workshop.database;
  state::Draft draft(database.store());
  draft.begin(database.store().snapshot(), false);
  std::vector<streams::Position> positions;
  for (const TenantId tenant : database.tenants()) {
    for (const Listener& listener : listeners_of(*database.definitions(tenant))) {
      const streams::StreamHandle stream =
          listener.stream ? database.streams().find({tenant}, *listener.stream) : nullptr;
      if (!stream || !stream->config.drops_consumed) continue;
      const Progress progress(draft, listener.id, reactions::home_of(*stream));
      PartitionId partition;
      for (const Position& position : progress.positions(stream->partition_count())) {
        positions.push_back({tenant,
                             "trigger " + std::to_string(listener.id.value),
                             {stream->id, partition},
                             position.first_needed()});
        partition = partition + 1;
      }
    }
  }
  return positions;
}

}  // namespace weir::workflows
