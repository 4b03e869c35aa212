#include "tables/database.hpp"

#include <crc32c/crc32c.h>

#include <deque>
#include <filesystem>
#include <mutex>
#include <ranges>

#include "dialect/duckdb_errors.hpp"
#include "tables/definition_store.hpp"

namespace weir::tables {
namespace {

struct Edition {
  /// The first version that has these definitions.
  state::Version since;
  DefinitionsHandle definitions;
};

state::Store::Options store_options(const streams::Streams& streams) {
  const size_t capacity = streams.memory().capacity_bytes();
  return {
      .spill_directory = std::filesystem::path(streams.options().data_directory) / "state-cache",
      .resident_bytes = capacity / 4,
      .draft_bytes = capacity / 8};
}

}  // namespace

struct Database::State {
  /// `mutex` must be held.
  [[nodiscard]] DefinitionsHandle at(TenantId tenant, state::Version version) const {
    const auto found = editions.find(tenant);
    if (found == editions.end()) return none;
    for (const Edition& edition : found->second | std::views::reverse) {
      if (edition.since <= version) return edition.definitions;
    }
    return nullptr;
  }

  streams::Streams& streams;
  registry::Service& registry;
  const Limits limits;
  state::Store store{streams.memory(), store_options(streams)};
  std::unique_ptr<commits::Log> log;

  const DefinitionsHandle none = std::make_shared<Definitions>();
  mutable std::mutex mutex;
  /// Oldest first: the published one, and those that wait to be.
  std::map<TenantId, std::deque<Edition>> editions;
  std::atomic<uint64_t> definitions_version = 0;
  News news;
};

Database::Database(std::unique_ptr<State> state) : state_(std::move(state)) {}

Database::~Database() = default;

Result<std::unique_ptr<Database>> Database::open(streams::Streams& streams,
                                                 registry::Service& registry, Limits limits) {
  auto state = std::make_unique<State>(streams, registry, limits);
  auto log = commits::Log::open(streams, state->store);
  if (!log && log.error().code == ErrorCode::io) {
    // If the cache's image was at fault, it is gone now.
    state.reset();
    state = std::make_unique<State>(streams, registry, limits);
    log = commits::Log::open(streams, state->store);
  }
  WEIR_TRY(log);
  state->log = *std::move(log);
  state::Draft draft(state->store);
  draft.begin(state->store.snapshot(), false);
  auto loaded = load_definitions(draft);
  draft.end();
  if (!loaded) {
    state->log->stop();
    return std::unexpected(loaded.error());
  }
  for (auto& [tenant, definitions] : *loaded) state->editions[tenant] = {{{}, definitions}};
  return std::unique_ptr<Database>(new Database(std::move(state)));
}

streams::Streams& Database::streams() const { return state_->streams; }
registry::Service& Database::registry() const { return state_->registry; }
state::Store& Database::store() const { return state_->store; }
commits::Log& Database::log() const { return *state_->log; }
const Limits& Database::limits() const { return state_->limits; }

DefinitionsHandle Database::definitions(TenantId tenant) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->at(tenant, state::Version::max());
}

DefinitionsHandle Database::definitions(TenantId tenant, const state::Snapshot& at) const {
  {
    const std::scoped_lock lock(state_->mutex);
    if (DefinitionsHandle known = state_->at(tenant, at.version)) return known;
  }
  // They have been replaced twice since, but the snapshot still has their stored form.
  state::Draft draft(state_->store);
  draft.begin(at, false);
  const auto loaded = sql::or_raise(load_definitions(draft).transform_error(sql::to_failure));
  return loaded.contains(tenant) ? loaded.at(tenant) : state_->none;
}

uint64_t Database::definitions_version() const { return state_->definitions_version; }

std::vector<TenantId> Database::tenants() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->editions | std::views::keys | std::ranges::to<std::vector>();
}

Database::News& Database::news() const { return state_->news; }

ObjectId Database::new_id() {
  return ObjectId(
      state_->store.update_counter(own_space::definitions, [](std::optional<int64_t> last) {
        return last ? *last + 1 : static_cast<int64_t>(own_space::first_id.value);
      }));
}

state::LaneId Database::lane_of(std::string_view schema) {
  return state::LaneId(crc32c::Crc32c(schema.data(), schema.size()) % state::lane_count);
}

Result<state::Version> Database::redefine(TenantId tenant, DefinitionsHandle definitions,
                                          const std::function<Result<state::Version>()>& commit) {
  const state::Version published = state_->store.snapshot().version;
  // Locked throughout, so that no snapshot of the new version finds the old definitions.
  const std::scoped_lock lock(state_->mutex);
  WEIR_LET(version, commit());
  std::deque<Edition>& editions = state_->editions[tenant];
  if (editions.empty()) editions.push_back({{}, state_->none});
  while (editions.size() > 1 && editions[1].since <= published) editions.pop_front();
  editions.push_back({version, std::move(definitions)});
  ++state_->definitions_version;
  return version;
}

}  // namespace weir::tables
