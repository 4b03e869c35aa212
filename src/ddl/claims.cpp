#include "ddl/claims.hpp"

#include <list>
#include <mutex>

#include "base/log.hpp"
#include "ddl/table_editor.hpp"
#include "row_writes/storage.hpp"
#include "sql_streams/table_names.hpp"
#include "streams/published.hpp"

namespace weir::ddl {
namespace {

using streams::Object;

/// A name in the catalog that a transaction which has not ended cares about.
struct Hold {
  enum class Stream {
    untouched,
    created,
    /// It has rows that the transaction can no longer take out of it.
    spent,
  };

  const tables::Database* database = nullptr;
  TenantId tenant;
  std::string name;
  const tables::Transaction* transaction = nullptr;
  Stream stream = Stream::untouched;
};

/// Is held across changes to the catalog too, so that none removes what another has just found.
std::mutex holds_mutex;
std::list<Hold> holds;

std::string claimed_name(const Table& table) {
  return sql_streams::full_name(table.schema, table.name);
}

bool is_held(const Hold& like, const std::function<bool(const Hold&)>& matches) {
  return std::ranges::any_of(holds, [&](const Hold& one) {
    return one.database == like.database && one.tenant == like.tenant && one.name == like.name &&
           matches(one);
  });
}

TableHandle publisher_of(const Definitions& all, StreamId stream) {
  for (const auto& [id, table] : all.tables) {
    if (table->published_as == stream) return table;
  }
  return nullptr;
}

Status define_claim(streams::Streams& streams, const Caller& caller, const std::string& name) {
  if (streams.find(caller, Object::Kind::table, name)) return {};
  return streams.runtime().await<Status>([&](auto done) {
    streams.define(caller, Object{Object::Kind::table, name}, true, std::move(done));
  });
}

Status purge(streams::Streams& streams, const Caller& caller, StreamId id) {
  return streams.runtime().await<Status>(
      [&](auto done) { streams::purge_published(streams, caller, id, std::move(done)); });
}

/// Nothing may be removed on the word of definitions that a crash could still take back.
Status await_definitions(tables::Database& database) {
  return database.log().await(database.log().latest(), [] { return false; });
}

/// The stream goes first, since it is found by the claim.
Status remove_unused(streams::Streams& streams, const Caller& caller, const Definitions& all,
                     const std::string& name) {
  const streams::StreamHandle stream = streams.find(caller, name);
  if (stream && stream->config.is_published && !publisher_of(all, stream->id))
    WEIR_TRY(purge(streams, caller, stream->id));
  const auto has_it = [&](const auto& entry) { return claimed_name(*entry.second) == name; };
  if (std::ranges::any_of(all.tables, has_it) || !streams.find(caller, Object::Kind::table, name))
    return {};
  return streams.runtime().await<Status>(
      [&](auto done) { streams.undefine(caller, Object::Kind::table, name, std::move(done)); });
}

/// Keeps a hold until its transaction ends, or is forgotten.
class Holder {
 public:
  Holder(tables::Transaction& transaction, std::string name, Hold::Stream stream)
      : database_(transaction.database()), caller_(transaction.caller()) {
    const std::scoped_lock lock(holds_mutex);
    hold_ = holds.insert(holds.end(),
                         {&database_, caller_.tenant, std::move(name), &transaction, stream});
  }
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() {
    const std::scoped_lock lock(holds_mutex);
    if (hold_) holds.erase(*hold_);
  }

  /// `holds_mutex` must be held.
  [[nodiscard]] Hold& hold() const { return **hold_; }

  void end() {
    if (!hold_) return;
    Status status = await_definitions(database_);
    const std::scoped_lock lock(holds_mutex);
    const Hold ended = hold();
    holds.erase(*std::exchange(hold_, std::nullopt));
    if (status && !is_held(ended, [](const Hold&) { return true; })) {
      status = remove_unused(database_.streams(), caller_, *database_.definitions(caller_.tenant),
                             ended.name);
    }
    if (status) return;
    log::warning("a table's name stays taken until the next start",
                 {{"table", ended.name}, {"error", status.error().message}});
  }

 private:
  tables::Database& database_;
  const Caller caller_;
  std::optional<std::list<Hold>::iterator> hold_;
};

/// What a context's `on_end` becomes.
struct Ending {
  void operator()() const {
    if (earlier) earlier();
    for (const auto& holder : holders) holder->end();
  }

  std::function<void()> earlier;
  std::vector<std::shared_ptr<Holder>> holders;
};

Holder& hold_name(Editor& editor, const Table& table, Hold::Stream stream = {}) {
  std::function<void()>& on_end = editor.context().on_end;
  if (on_end.target<Ending>() == nullptr) on_end = Ending{std::move(on_end)};
  return *on_end.target<Ending>()->holders.emplace_back(
      std::make_shared<Holder>(editor.transaction(), claimed_name(table), stream));
}

/// Publishes the deletion of each row of a table that this transaction has dropped.
void retract_rows(Editor& editor, Table dropped) {
  dropped.indexes.resize(1);
  dropped.checks.clear();
  dropped.capture.reset();
  const auto table = std::make_shared<const Table>(std::move(dropped));
  row_writes::Storage storage(editor.machine(), table);
  rows::Row row(table->columns.size());
  for_each_row(editor, table, row, [&] {
    storage.erase(row);
    return true;
  });
}

template <typename Value>
Value or_raise(Result<Value> result) {
  return sql::or_raise(std::move(result).transform_error(sql::to_failure));
}

}  // namespace

void claim_name(Editor& editor, const Table& table) {
  hold_name(editor, table);
  const Status claimed =
      define_claim(editor.streams(), editor.transaction().caller(), claimed_name(table));
  if (!claimed && claimed.error().code == ErrorCode::stream_exists)
    reject(Condition::duplicate_table, R"(relation "{}" already exists)", table.name);
  or_raise(claimed);
}

void release_name(Editor& editor, const Table& table) { hold_name(editor, table); }

StreamId begin_publishing(Editor& editor, const Table& table) {
  tables::Transaction& transaction = editor.transaction();
  streams::Streams& streams = editor.streams();
  const Holder& holder = hold_name(editor, table);
  std::unique_lock lock(holds_mutex);
  Hold& hold = holder.hold();
  const auto is_in_use = [&](const Hold& other) {
    return other.stream == Hold::Stream::spent ||
           (other.stream == Hold::Stream::created && other.transaction != &transaction);
  };
  const auto refuse = [&] {
    sql::raise(sql::Failure{
        Condition::object_in_use,
        fmt::format(R"(stream "{}" still publishes an earlier table)", hold.name),
        "Publish this one after the transaction that made or ended the other has committed."});
  };
  const streams::StreamHandle left = streams.find(transaction.caller(), hold.name);
  if (left && left->config.is_published) {
    if (is_held(hold, is_in_use) || publisher_of(*editor.definitions(), left->id)) refuse();
    if (const TableHandle dropped = publisher_of(*transaction.first_definitions(), left->id)) {
      lock.unlock();
      retract_rows(editor, *dropped);
      return left->id;
    }
    const DefinitionsHandle latest = transaction.database().definitions(hold.tenant);
    if (publisher_of(*latest, left->id)) refuse();
    // A rollback to a savepoint has left it empty.
    if (is_held(hold, [](const Hold& one) { return one.stream == Hold::Stream::created; }))
      return left->id;
    or_raise(await_definitions(transaction.database()));
    or_raise(purge(streams, transaction.caller(), left->id));
  }
  hold.stream = Hold::Stream::created;
  return or_raise(streams.runtime().await<Result<streams::StreamHandle>>([&](auto done) {
           streams::create_published(streams, transaction.caller(), hold.name,
                                     streams.options().default_partitions, {}, nullptr,
                                     std::move(done));
         }))
      ->id;
}

void end_publishing(Editor& editor, const Table& table, bool is_dropped) {
  const TableHandle first =
      publisher_of(*editor.transaction().first_definitions(), *table.published_as);
  const bool can_retract = is_dropped && !table.is_view && first && first->id == table.id &&
                           first->indexes.front().space == table.indexes.front().space;
  hold_name(editor, table, can_retract ? Hold::Stream::untouched : Hold::Stream::spent);
}

Status remove_leftovers(tables::Database& database) {
  streams::Streams& streams = database.streams();
  std::vector<TenantId> tenants = database.tenants();
  // A crash may have come between the claim of a tenant's first table and its commit.
  if (!std::ranges::contains(tenants, Caller().tenant)) tenants.push_back(Caller().tenant);
  for (const TenantId tenant : tenants) {
    const Caller caller{.tenant = tenant};
    const DefinitionsHandle all = database.definitions(tenant);
    std::set<std::string> settled;
    for (const auto& [id, table] : all->tables) {
      if (table->published_as || !streams.find(caller, claimed_name(*table)))
        settled.insert(claimed_name(*table));
    }
    for (const streams::ObjectHandle& claim : streams.list(caller, Object::Kind::table)) {
      if (!settled.contains(claim->name))
        WEIR_TRY(remove_unused(streams, caller, *all, claim->name));
    }
  }
  return {};
}

}  // namespace weir::ddl
