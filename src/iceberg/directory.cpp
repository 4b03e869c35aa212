#include "iceberg/directory.hpp"

#include <fmt/format.h>

#include "base/document.hpp"
#include "iceberg/snapshots.hpp"

namespace weir::iceberg {
namespace {

std::set<std::string> all_objects(const Stored& stored) {
  std::set<std::string> objects = stored.table.named_objects();
  objects.insert(stored.object);
  return objects;
}

}  // namespace

Directory::Directory(streams::Streams& streams)
    : streams_(streams),
      root_(root_of(streams.store())),
      log_thread_(streams.runtime().make_executor("iceberg-log", 1)),
      log_(streams, streams.find(streams::InternalStream::iceberg), PartitionId(0), *log_thread_,
           [this] { return snapshot(); }) {}

Status Directory::load() {
  return log_.load([this](ByteView key, std::optional<ByteView> value) -> Status {
    StreamId stream;
    Pointer pointer;
    if (!decode(key, stream) || (value && !decode(*value, pointer)) ||
        pointer.version != Pointer().version) {
      return damaged("the log of Iceberg tables", "a record does not parse");
    }
    set(stream, value ? std::optional(Entry{pointer}) : std::nullopt);
    return {};
  });
}

void Directory::stop() { log_thread_->stop(); }

Site Directory::site(StreamId stream) const {
  return {streams_.store(), streams_.runtime(), root_, stream};
}

std::optional<TenantId> Directory::tenant_of(StreamId stream) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(stream);
  return found == entries_.end() ? std::nullopt : std::optional(found->second.pointer.tenant);
}

bool Directory::is_empty() const {
  const std::scoped_lock lock(mutex_);
  return entries_.empty();
}

std::vector<std::pair<TenantId, StreamId>> Directory::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<TenantId, StreamId>> tables;
  tables.reserve(entries_.size());
  for (const auto& [stream, entry] : entries_) tables.emplace_back(entry.pointer.tenant, stream);
  return tables;
}

std::set<StreamId> Directory::list_with_busy() const {
  const std::scoped_lock lock(mutex_);
  std::set<StreamId> streams = busy_;
  for (const auto& [stream, entry] : entries_) streams.insert(stream);
  return streams;
}

std::vector<std::pair<TenantId, StreamId>> Directory::list_expiring(Timestamp horizon) const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::pair<TenantId, StreamId>> tables;
  for (const auto& [since, stream] : by_retirement_) {
    if (since > horizon) break;
    tables.emplace_back(entries_.at(stream).pointer.tenant, stream);
  }
  return tables;
}

Result<std::set<std::string>> Directory::data_files(StreamId stream) {
  std::unique_lock lock(mutex_);
  auto found = entries_.find(stream);
  if (found != entries_.end() && !found->second.data_files) {
    lock.unlock();
    WEIR_LET(stored, read(stream));
    lock.lock();
    found = entries_.find(stream);
    // A commit meanwhile has left its own.
    if (found != entries_.end() && !found->second.data_files) {
      found->second.data_files = data_files_of(stored.table);
    }
  }
  return found == entries_.end() ? std::set<std::string>() : *found->second.data_files;
}

Result<Stored> Directory::read(StreamId stream, Stored known) const {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(stream);
  if (found == entries_.end()) return Stored();
  const Pointer pointer = found->second.pointer;
  lock.unlock();
  if (pointer.object == known.object) return known;
  Result<Table> table = site(stream).get(pointer.object).and_then([&](const Bytes& stored) {
    return parse_table(stored, pointer.object);
  });
  if (table) return Stored{pointer.object, *std::move(table)};
  if (!is_lost(table.error())) return std::unexpected(table.error());
  return Stored{.table = {.last_sequence = pointer.last_sequence}};
}

Result<Pin> Directory::take_turn(StreamId stream, const Cancelled& is_cancelled) {
  while (!is_cancelled()) {
    std::unique_lock lock(mutex_);
    if (busy_.insert(stream).second) {
      return Pin(this, [this, stream](const void*) {
        const std::scoped_lock ending(mutex_);
        busy_.erase(stream);
        turn_ended_.notify_all();
      });
    }
    turn_ended_.wait_for(lock, std::chrono::milliseconds(50));
  }
  return fail(ErrorCode::unavailable, "publishing to Iceberg was cancelled");
}

Status Directory::commit(TenantId tenant, StreamId stream, const Stored& previous,
                         const Table& next) {
  WEIR_LET(object, site(stream).put("table", encode_table(next)));
  const Pointer pointer{.tenant = tenant,
                        .object = std::move(object),
                        .last_sequence = next.last_sequence,
                        .retired_since = oldest_retirement(next)};
  WEIR_TRY(write(stream, Entry{pointer, data_files_of(next)}));
  return remove_objects(all_objects(previous), next.named_objects());
}

Status Directory::remove(StreamId stream, const Stored& previous) {
  if (!tenant_of(stream)) return {};
  WEIR_TRY(write(stream, std::nullopt));
  return remove_objects(all_objects(previous), {});
}

Status Directory::remove_objects(const std::set<std::string>& objects,
                                 const std::set<std::string>& kept) {
  for (const std::string& object : objects) {
    // Data files are the lake's to delete.
    if (owner_of(object) && !kept.contains(object)) WEIR_TRY(streams_.store().remove(object));
  }
  return {};
}

Status Directory::remove_orphans(const std::function<bool(StreamId)>& is_chosen,
                                 const Cancelled& is_cancelled) {
  WEIR_LET(names, streams_.store().list(std::string(folder)));
  std::map<StreamId, std::set<std::string>> listed;
  for (const std::string& name : names) {
    std::string object = fmt::format("{}/{}", folder, name);
    const std::optional<StreamId> owner = owner_of(object);
    if (owner && is_chosen(*owner)) listed[*owner].insert(std::move(object));
  }
  for (const auto& [stream, objects] : listed) {
    // Whoever put a listed object has then committed it or given up.
    WEIR_LET(turn, take_turn(stream, is_cancelled));
    WEIR_LET(stored, read(stream));
    WEIR_TRY(remove_objects(objects, all_objects(stored)));
    turn.reset();
  }
  return streams_.store().sweep(std::string(folder));
}

auto Directory::data_files_of(const Table& table) -> Names {
  std::set<std::string> objects = table.named_objects();
  std::erase_if(objects, [](const std::string& object) { return owner_of(object).has_value(); });
  return std::make_shared<const std::set<std::string>>(std::move(objects));
}

std::vector<streams::StateChange> Directory::snapshot() const {
  const std::scoped_lock lock(mutex_);
  std::vector<streams::StateChange> changes;
  changes.reserve(entries_.size());
  for (const auto& [stream, entry] : entries_) {
    changes.emplace_back(encode(stream), encode(entry.pointer));
  }
  return changes;
}

Status Directory::write(StreamId stream, const std::optional<Entry>& entry) {
  streams::StateChange change{encode(stream)};
  if (entry) change.value = encode(entry->pointer);
  return streams_.runtime().await<Status>([&](Callback<Status> done) {
    Callback<Status> apply = [&, done = std::move(done)](Status outcome) mutable {
      if (outcome) set(stream, entry);
      done(std::move(outcome));
    };
    log_thread_->post(
        [&, apply = std::move(apply)]() mutable { log_.write({change}, std::move(apply)); });
  });
}

void Directory::set(StreamId stream, const std::optional<Entry>& entry) {
  const std::scoped_lock lock(mutex_);
  if (const auto old = entries_.extract(stream)) {
    by_retirement_.erase({old.mapped().pointer.retired_since, stream});
  }
  if (!entry) return;
  entries_.emplace(stream, *entry);
  by_retirement_.emplace(entry->pointer.retired_since, stream);
}

}  // namespace weir::iceberg
