#include "registry/service.hpp"

#include <atomic>
#include <shared_mutex>

#include "registry/rules.hpp"
#include "streams/adoption.hpp"
#include "streams/state_log.hpp"

namespace weir::registry {

struct Service::State {
  struct Change {
    TenantId tenant;
    std::move_only_function<void(const Ledger&, Changes&)> decide;
    Callback<Status> done;
  };

  explicit State(streams::Streams& storage) : streams(storage) {}

  streams::Streams& streams;
  const Limits& limits = streams.options().limits;
  const size_t max_bytes = streams.memory().capacity_bytes() / 16;
  const uint32_t generation = streams::generation(streams);
  const Ledger empty{limits, generation};

  /// Only the registry's thread alters `ledgers`, so it reads them without this.
  mutable std::shared_mutex ledgers_mutex;
  std::map<TenantId, Ledger> ledgers;
  Reservation held;
  std::atomic<uint64_t> change_count = 0;

  /// Guards `due` and `is_stopped`.
  std::mutex due_mutex;
  /// The first is under way. Every caller waits for its answer, which bounds the length.
  std::deque<Change> due;
  bool is_stopped = false;

  std::unique_ptr<Executor> thread = streams.runtime().make_executor("weir-registry", 1);
  streams::StateLog log{streams, streams.find(streams::InternalStream::schemas), PartitionId(0),
                        *thread, [this] { return snapshot(); }};

  [[nodiscard]] const Ledger& ledger(TenantId tenant) const {
    const auto found = ledgers.find(tenant);
    return found == ledgers.end() ? empty : found->second;
  }

  Status apply(TenantId tenant, Record record) {
    return ledgers.try_emplace(tenant, limits, generation).first->second.apply(std::move(record));
  }

  [[nodiscard]] std::vector<streams::StateChange> snapshot() const {
    std::vector<streams::StateChange> all;
    for (const auto& [tenant, one] : ledgers) {
      one.for_each_record(
          [&](const Record& record) { all.push_back(encode_record(tenant, record)); });
    }
    return all;
  }

  void count_memory() {
    size_t used_bytes = 0;
    for (const auto& [tenant, one] : ledgers) used_bytes += one.used_bytes();
    held = streams.memory().overdraw(used_bytes);
  }

  void start_first() {
    std::unique_lock lock(due_mutex);
    Change& change = due.front();
    lock.unlock();

    const TenantId tenant = change.tenant;
    Changes changes;
    change.decide(ledger(tenant), changes);
    if (changes.records.empty()) return finish_first({});
    size_t growth_bytes = 0;
    std::vector<streams::StateChange> encoded;
    for (const Record& record : changes.records) {
      growth_bytes += ledger(tenant).growth_bytes(record);
      encoded.push_back(encode_record(tenant, record));
    }
    if (growth_bytes > 0 && held.bytes() + growth_bytes > max_bytes) {
      return finish_first(fail(ErrorCode::limit_exceeded,
                               "the schema registry is full: it may take a sixteenth of --memory, "
                               "which is {} bytes; raise --memory",
                               max_bytes));
    }
    log.write(std::move(encoded),
              [this, tenant, changes = std::move(changes)](const Status& status) mutable {
                if (status) commit(tenant, std::move(changes));
                finish_first(status);
              });
  }

  void commit(TenantId tenant, Changes changes) {
    {
      const std::scoped_lock lock(ledgers_mutex);
      for (Record& record : changes.records) WEIR_ASSERT(apply(tenant, std::move(record)));
      ++change_count;
    }
    count_memory();
  }

  void finish_first(const Status& status) {
    std::unique_lock lock(due_mutex);
    Change change = std::move(due.front());
    due.pop_front();
    if (!due.empty()) thread->post([this] { start_first(); });
    lock.unlock();
    change.done(status);
  }
};

Result<std::unique_ptr<Service>> Service::open(streams::Streams& streams) {
  auto state = std::make_unique<State>(streams);
  WEIR_TRY(state->log.load([&](ByteView key, std::optional<ByteView> value) -> Status {
    WEIR_LET(decoded, decode_record(key, value));
    return state->apply(decoded.first, std::move(decoded.second));
  }));
  state->count_memory();
  return std::unique_ptr<Service>(new Service(std::move(state)));
}

Service::Service(std::unique_ptr<State> state) : state_(std::move(state)) {}

Service::~Service() { stop(); }

void Service::stop() {
  state_->thread->stop();
  std::unique_lock lock(state_->due_mutex);
  state_->is_stopped = true;
  std::deque<State::Change> due = std::exchange(state_->due, {});
  lock.unlock();
  for (State::Change& change : due) {
    change.done(fail(ErrorCode::unavailable, "the server is stopping"));
  }
}

void Service::inspect(TenantId tenant, const std::function<void(const Ledger&)>& look) const {
  const std::shared_lock lock(state_->ledgers_mutex);
  look(state_->ledger(tenant));
}

void Service::change(const Caller& caller,
                     std::move_only_function<void(const Ledger&, Changes&)> decide,
                     Callback<Status> done) {
  std::unique_lock lock(state_->due_mutex);
  if (state_->is_stopped) {
    lock.unlock();
    return done(fail(ErrorCode::unavailable, "the server is stopping"));
  }
  state_->due.push_back({caller.tenant, std::move(decide), std::move(done)});
  if (state_->due.size() == 1) state_->thread->post([this] { state_->start_first(); });
}

Result<const schema::Definition*> Service::definition(TenantId tenant, SchemaId id) const {
  const StoredSchema* stored = nullptr;
  inspect(tenant, [&](const Ledger& ledger) { stored = ledger.find(id); });
  if (stored == nullptr) return fail(ErrorCode::not_found, "the registry has no schema {}", id);
  return stored->definition().transform([](const auto& handle) { return handle.get(); });
}

std::optional<SchemaId> Service::find_guid(TenantId tenant, ByteView guid) const {
  const StoredSchema* stored = nullptr;
  inspect(tenant, [&](const Ledger& ledger) { stored = ledger.find_guid(guid); });
  return stored == nullptr ? std::nullopt : std::optional(stored->id);
}

uint64_t Service::change_count() const { return state_->change_count; }

std::vector<Version> Service::versions(TenantId tenant, std::string_view subject) const {
  const std::shared_lock lock(state_->ledgers_mutex);
  const std::span<const Version> all = state_->ledger(tenant).versions(subject);
  return {all.begin(), all.end()};
}

std::optional<Version> Service::latest(TenantId tenant, std::string_view subject) const {
  const std::shared_lock lock(state_->ledgers_mutex);
  const Version* found = state_->ledger(tenant).latest(subject);
  return found == nullptr ? std::nullopt : std::optional(*found);
}

void Service::declare(const Caller& caller, Declared schema, Callback<Result<SchemaId>> done) {
  auto verdict = std::make_shared<Verdict<Version>>();
  change(
      caller,
      [verdict, schema = std::move(schema)](const Ledger& ledger, Changes& changes) mutable {
        *verdict = declare_schema(ledger, std::move(schema), changes);
      },
      [verdict, done = std::move(done)](const Status& status) mutable {
        if (!status) return done(std::unexpected(status.error()));
        if (!*verdict) {
          return done(fail(ErrorCode::invalid_argument, "{}", verdict->error().message));
        }
        done((*verdict)->id);
      });
}

void Service::retire(const Caller& caller, std::string subject, Callback<Status> done) {
  Deletion deletion{.subject = std::move(subject),
                    .stream_using = [](SchemaId) { return std::nullopt; }};
  change(
      caller,
      [deletion = std::move(deletion)](const Ledger& ledger, Changes& changes) {
        // Whatever the reason for a refusal, the subject just stays.
        std::ignore = delete_subject(ledger, deletion, changes);
      },
      std::move(done));
}

std::optional<std::string> Service::stream_using(const Caller& caller, std::string_view subject,
                                                 SchemaId id) const {
  const bool is_key = subject.ends_with("-key");
  if (!is_key && !subject.ends_with("-value")) return std::nullopt;
  const std::string_view name = subject.substr(0, subject.rfind('-'));
  std::vector<streams::StreamHandle> streams = state_->streams.list_dropped(caller);
  streams.push_back(state_->streams.find(caller, name));
  for (const streams::StreamHandle& stream : streams) {
    if (!stream || stream->name != name || !stream->declaration) continue;
    const catalog::Declaration& declared = *stream->declaration;
    if (SchemaId(is_key ? declared.key_schema : declared.value_schema) == id) return stream->name;
  }
  return std::nullopt;
}

}  // namespace weir::registry
