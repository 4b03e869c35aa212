#include "lake/lake.hpp"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/document.hpp"
#include "lake/columns.hpp"
#include "lake/listing.hpp"
#include "registry/ledger.hpp"
#include "tier2/object_store.hpp"

namespace weir::lake {
namespace {

constexpr DocumentKind schema_kind{"WLSC", 1};
constexpr ByteView file_ending = ".parquet";
constexpr ByteView schema_ending = ".schema";

/// Of an object's name without its folder. Nothing for a name that the lake does not give.
std::optional<StreamId> stream_named_in(ByteView name) {
  StreamId stream;
  if ((name.ends_with(file_ending) || name.ends_with(schema_ending)) &&
      absl::SimpleAtoi(name.substr(0, name.find('-')), &stream.value)) {
    return stream;
  }
  return std::nullopt;
}

}  // namespace

struct Lake::State {
  struct Entry {
    TableHandle table;
    /// Null until it is first needed.
    std::shared_ptr<const Schema> schema;
  };
  /// Of an object that is in no table.
  struct Need {
    /// The object stays while this lives.
    std::weak_ptr<const void> holder;
    /// It is on its way into a table.
    bool is_new = false;
  };
  using Loose = std::map<std::string, Need>;

  streams::Streams& streams;
  std::function<void(StreamId)> changed;
  std::function<Result<std::set<std::string>>(StreamId)> named;

  std::mutex mutex;
  std::map<StreamId, Entry> entries;
  std::map<StreamId, Loose> loose;

  std::unique_ptr<Executor> thread = streams.runtime().make_executor("weir-lake-log", 1);
  streams::StateLog log{streams, streams.find(streams::InternalStream::lake), PartitionId(0),
                        *thread, [this] { return snapshot(); }};

  std::vector<TableHandle> tables() {
    const std::scoped_lock lock(mutex);
    std::vector<TableHandle> all;
    all.reserve(entries.size());
    for (const auto& [stream, entry] : entries) all.push_back(entry.table);
    return all;
  }

  std::vector<streams::StateChange> snapshot() {
    std::vector<streams::StateChange> changes;
    for (const TableHandle& table : tables()) add_changes(nullptr, table.get(), changes);
    return changes;
  }

  /// Stores a new object, which stays at least as long as `need` lives.
  Result<std::string> put(StreamId stream, ByteView ending, ByteView contents, const Pin& need) {
    std::string name = fmt::format("{}/{}-{:016x}{:016x}{}", folder, stream,
                                   streams.runtime().random(), streams.runtime().random(), ending);
    {
      const std::scoped_lock lock(mutex);
      loose[stream][name] = {need, true};
    }
    WEIR_TRY(streams.store().put(name, contents));
    return name;
  }

  /// A null table removes the stream's.
  Status replace(StreamId stream, const Table* from, const Entry& to) {
    std::vector<streams::StateChange> changes;
    add_changes(from, to.table.get(), changes);
    WEIR_TRY(streams.runtime().await<Status>([&](Callback<Status> done) {
      thread->post([&, done = std::move(done)]() mutable {
        log.write(std::move(changes), [&, done = std::move(done)](Status written) mutable {
          if (written) install(stream, to);
          done(std::move(written));
        });
      });
    }));
    if (changed) changed(stream);
    return {};
  }

  void install(StreamId stream, const Entry& next) {
    const std::scoped_lock lock(mutex);
    Entry& entry = entries[stream];
    Loose& objects = loose[stream];
    if (entry.table) {
      objects[entry.table->progress.schema_object] = {};
      for (const FileHandle& file : entry.table->files) objects[file->object.name] = {file};
    }
    if (next.table) {
      release_names_of(*next.table, objects);
      entry = next;
    } else {
      entries.erase(stream);
    }
    if (objects.empty()) loose.erase(stream);
  }

  static void release_names_of(const Table& table, Loose& objects) {
    objects.erase(table.progress.schema_object);
    for (const FileHandle& file : table.files) objects.erase(file->object.name);
  }

  void note_orphans(std::map<StreamId, Loose> listed) {
    const std::scoped_lock lock(mutex);
    for (auto& [stream, objects] : listed) {
      if (const auto found = entries.find(stream); found != entries.end()) {
        release_names_of(*found->second.table, objects);
      }
      if (!objects.empty()) loose[stream].merge(objects);
    }
  }

  Status collect(StreamId stream, std::vector<std::string>& left) {
    std::vector<std::string> unused;
    std::unique_lock lock(mutex);
    const auto found = loose.find(stream);
    if (found == loose.end()) return {};
    for (const auto& [name, need] : found->second) {
      if (need.holder.expired()) {
        unused.push_back(name);
      } else if (!need.is_new) {
        left.push_back(name);
      }
    }
    lock.unlock();
    if (unused.empty()) return {};
    // Asked second, since whoever names a file holds it until then.
    WEIR_LET(kept, named ? named(stream) : std::set<std::string>());
    for (const std::string& name : unused) {
      if (kept.contains(name)) {
        left.push_back(name);
        continue;
      }
      WEIR_TRY(streams.store().remove(name));
      const std::scoped_lock forgetting(mutex);
      loose[stream].erase(name);
      if (loose[stream].empty()) loose.erase(stream);
    }
    return {};
  }
};

Result<std::unique_ptr<Lake>> Lake::open(streams::Streams& streams) {
  std::unique_ptr<Lake> lake(new Lake(std::make_unique<State>(streams)));
  Listing listing;
  WEIR_TRY(lake->state_->log.load(std::bind_front(&Listing::apply, &listing)));
  for (auto& [stream, table] : listing.take()) lake->state_->entries[stream] = {std::move(table)};
  return lake;
}

Lake::Lake(std::unique_ptr<State> state) : state_(std::move(state)) {}
Lake::~Lake() { state_->thread->stop(); }

TableHandle Lake::find(StreamId stream) const {
  const std::scoped_lock lock(state_->mutex);
  const auto found = state_->entries.find(stream);
  return found == state_->entries.end() ? nullptr : found->second.table;
}

std::vector<StreamId> Lake::list() const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<StreamId> streams;
  streams.reserve(state_->entries.size());
  for (const auto& [stream, entry] : state_->entries) streams.push_back(stream);
  return streams;
}

Result<View> Lake::view(const catalog::Stream& stream, LogicalTime cut, const Columns& columns) {
  TableHandle table = find(stream.id);
  if (!table) return View();
  WEIR_LET(present, present_of(*table, stream, cut, columns));
  return View{std::move(table), std::move(present)};
}

Result<std::shared_ptr<const CheckedFile>> Lake::open_file(FileHandle file) const {
  return CheckedFile::open(state_->streams.store(), std::move(file));
}

void Lake::follow(std::function<void(StreamId)> changed) { state_->changed = std::move(changed); }

void Lake::keep_named(std::function<Result<std::set<std::string>>(StreamId)> named) {
  state_->named = std::move(named);
}

Result<std::shared_ptr<const Schema>> Lake::schema_of(const Table& table) {
  const std::string& name = table.progress.schema_object;
  const auto cached = [&]() -> std::shared_ptr<const Schema>* {
    const auto found = state_->entries.find(table.stream);
    const bool is_current =
        found != state_->entries.end() && found->second.table->progress.schema_object == name;
    return is_current ? &found->second.schema : nullptr;
  };
  std::unique_lock lock(state_->mutex);
  if (const auto* schema = cached(); schema != nullptr && *schema) return *schema;
  lock.unlock();

  const uint32_t version = table.progress.schema_version;
  auto empty = std::make_shared<const Schema>(
      Schema{.version = version, .next_id = table.progress.next_id, .usable_since = version + 1});
  if (name.empty()) return empty;
  const Result<Bytes> stored = state_->streams.store().get(name);
  if (!stored && stored.error().code != ErrorCode::not_found)
    return std::unexpected(stored.error());
  Result<Schema> parsed = parse_document<Schema>(schema_kind, stored.value_or(""), name);
  if (!parsed) return empty;
  auto loaded = std::make_shared<const Schema>(*std::move(parsed));
  lock.lock();
  if (auto* schema = cached()) *schema = loaded;
  return loaded;
}

Result<Present> Lake::present_of(const Table& table, const catalog::Stream& stream, LogicalTime cut,
                                 const Columns& columns) {
  streams::Streams& streams = state_->streams;
  const Caller caller{stream.tenant};
  WEIR_LET(earlier, schema_of(table));
  Present present{cut, evolve(*earlier, stream, columns, streams.options().limits)};
  columns.layout.registry->inspect(stream.tenant, [&](const registry::Ledger& ledger) {
    present.registry_size = static_cast<int64_t>(ledger.schema_count());
  });

  std::vector<streams::PartitionRef> partitions;
  partitions.reserve(static_cast<size_t>(stream.partition_count()));
  for (int32_t index = 0; index < stream.partition_count(); ++index) {
    partitions.push_back({&stream, PartitionId(index)});
  }
  for (auto& held : streams.runtime().await<std::vector<Result<streams::Holding>>>(
           [&](auto done) { streams.offsets(caller, partitions, std::move(done)); })) {
    WEIR_TRY(held);
    present.firsts.push_back(held->first);
  }
  WEIR_LET(revisions, streams.runtime().await<Result<decltype(present.revisions)>>(
                          [&](auto done) { streams.revisions(caller, stream, std::move(done)); }));
  present.revisions = std::move(revisions);
  return present;
}

Status Lake::store(StreamId stream, const std::shared_ptr<File>& file, ByteView contents) {
  WEIR_LET(name, state_->put(stream, file_ending, contents, file));
  file->object.name = std::move(name);
  return {};
}

Result<TableHandle> Lake::commit(Table table, const Schema* schema) {
  const StreamId stream = table.stream;
  State::Entry earlier;
  {
    const std::scoped_lock lock(state_->mutex);
    if (const auto found = state_->entries.find(stream); found != state_->entries.end())
      earlier = found->second;
  }
  State::Entry next{.schema = earlier.schema};
  if (schema != nullptr) {
    next.schema = std::make_shared<const Schema>(*schema);
    const Bytes contents = frame_document(schema_kind, encode(*schema));
    WEIR_LET(name, state_->put(stream, schema_ending, contents, next.schema));
    table.progress.schema_object = std::move(name);
    table.progress.schema_version = schema->version;
    table.progress.next_id = schema->next_id;
  }
  std::ranges::stable_sort(table.files, {}, &File::visible_at);
  next.table = std::make_shared<const Table>(std::move(table));
  WEIR_TRY(state_->replace(stream, earlier.table.get(), next));
  return next.table;
}

Status Lake::remove(StreamId stream) {
  const TableHandle table = find(stream);
  return table ? state_->replace(stream, table.get(), {}) : Status();
}

Result<std::vector<StreamId>> Lake::sweep() {
  // These keep their files, so one that is not listed has not just been deleted from here.
  const std::vector<TableHandle> tables = state_->tables();
  WEIR_LET(objects, state_->streams.store().list_sizes(folder));
  std::map<std::string, uint64_t> sizes;
  std::map<StreamId, State::Loose> listed;
  for (const auto& [short_name, size_bytes] : objects) {
    const std::string name = fmt::format("{}/{}", folder, short_name);
    sizes[name] = size_bytes;
    if (const auto stream = stream_named_in(short_name)) listed[*stream][name] = {};
  }
  state_->note_orphans(std::move(listed));

  std::vector<StreamId> harmed;
  for (const TableHandle& table : tables) {
    for (const FileHandle& file : table->files) {
      if (sizes[file->object.name] != file->object.size_bytes) file->is_damaged = true;
    }
    if (std::ranges::any_of(table->files, [](auto& file) { return file->is_damaged.load(); }))
      harmed.push_back(table->stream);
  }
  return harmed;
}

Result<std::vector<std::string>> Lake::collect(std::optional<StreamId> stream) {
  std::vector<StreamId> streams;
  if (stream) {
    streams.push_back(*stream);
  } else {
    const std::scoped_lock lock(state_->mutex);
    for (const auto& [one, objects] : state_->loose) streams.push_back(one);
  }
  std::vector<std::string> left;
  Status outcome;
  for (const StreamId one : streams) {
    if (Status collected = state_->collect(one, left); !collected) outcome = std::move(collected);
  }
  WEIR_TRY(outcome);
  return left;
}

}  // namespace weir::lake
