#include "sql_streams/catalog.hpp"

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/catalog/entry_lookup_info.hpp>
#include <duckdb/catalog/similar_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/create_schema_info.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/storage/database_size.hpp>
#include <duckdb/transaction/transaction.hpp>
#include <duckdb/transaction/transaction_manager.hpp>

#include "dialect/duckdb_errors.hpp"
#include "dialect/user_calls.hpp"
#include "sql_streams/keyed_table.hpp"
#include "sql_streams/overloads.hpp"
#include "sql_streams/routine_entries.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/stream_view.hpp"
#include "sql_streams/suggestion.hpp"
#include "sql_streams/table_access.hpp"

namespace weir::sql_streams {
namespace {

using namespace duckdb;  // Nearly every name here is DuckDB's.
using Entry = optional_ptr<CatalogEntry>;

/// DuckDB's own listings keep an entry for each, outside the memory budget.
constexpr size_t max_listed_entries = 100'000;

void check_listed_count(size_t count, const char* noun) {
  if (count <= max_listed_entries) return;
  throw NotImplementedException(
      "DuckDB's own listings take up to %llu %s; read information_schema or weir_streams instead",
      max_listed_entries, noun);
}

TableShape pinned_shape(const tables::View::Input& input) {
  TableShape shape{.is_change_feed = input.rules.is_change_feed};
  for (const tables::View::Input::Column& column : input.columns)
    shape.columns.push_back({{column.key, column.type.logical}, column.name});
  for (const auto& [key, name, is_struct] : input.spellings)
    shape.spellings.push_back({key, name, is_struct});
  return shape;
}

class Namespace final : public SchemaCatalogEntry {
 public:
  Namespace(Catalog& parent, CreateSchemaInfo& info, Statement& statement)
      : SchemaCatalogEntry(parent, info), statement_(statement) {
    oid = oid_of_schema(name);
  }

  Entry LookupEntry(CatalogTransaction transaction, const EntryLookupInfo& lookup) override {
    if (lookup.GetCatalogType() == CatalogType::SCALAR_FUNCTION_ENTRY) {
      return function(transaction.GetContext(), lookup.GetEntryName());
    }
    if (!holds(lookup.GetCatalogType())) return nullptr;
    if (auto keyed = statement_.names().find_keyed(name, lookup.GetEntryName())) {
      return &table(keyed);
    }
    if (StreamTable* found = stream(transaction.GetContext(), lookup.GetEntryName())) return found;
    const std::optional<NamedView> found =
        statement_.names().find_view(name, lookup.GetEntryName());
    const tables::View* const pinned = statement_.pinned;
    if (!found ||
        (pinned != nullptr && !std::ranges::contains(pinned->plain_views, found->view->name)))
      return nullptr;
    CatalogEntry& entry = view(transaction.GetContext(), *found);
    const std::scoped_lock lock(mutex_);
    statement_.views_named.insert(found->view->name);
    return &entry;
  }

  StreamTable* stream(ClientContext& context, const std::string& wanted) {
    const std::optional<NamedStream> named = statement_.names().find_table(name, wanted);
    if (!named) return nullptr;
    if (statement_.pinned == nullptr) return &table(context, *named);
    const tables::View::Input* const input =
        statement_.pinned->input({true, named->stream->id.value});
    if (input == nullptr) return nullptr;
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<StreamTable>& entry = tables_[named->table];
    if (!entry)
      entry = StreamTable::make(statement_, *this, *named, Source{.stream = named->stream},
                                pinned_shape(*input));
    return entry.get();
  }

  void Scan(ClientContext& context, CatalogType kind,
            const std::function<void(CatalogEntry&)>& visit) override {
    if (!holds(kind)) return;
    for (const NamedView& named : statement_.names().views(name)) visit(view(context, named));
    if (kind != CatalogType::TABLE_ENTRY) return;
    if (TableAccess* const access = statement_.access()) {
      for (const auto& [id, keyed] : access->definitions().tables) {
        if (keyed->schema == name) visit(table(keyed));
      }
    }
    for (const NamedStream& named : statement_.names().walk_tables(name)) {
      if (statement_.names().find_keyed(name, named.table)) continue;
      check_listed_count(++statement_.listed_count, "streams");
      try {
        visit(statement_.needs_listed_columns ? table(context, named) : name_only(named));
      } catch (const Exception& failure) {
        // A stream that is deleted during the listing is left out of it.
        if (ErrorData(failure).Type() != ExceptionType::CATALOG) throw;
      }
    }
  }

  void Scan(CatalogType, const std::function<void(CatalogEntry&)>&) override {
    throw NotImplementedException("streams can only be listed for a session");
  }

  // The default would infer the columns of every stream, to correct a typing mistake.
  SimilarCatalogEntry GetSimilarEntry(CatalogTransaction, const EntryLookupInfo& lookup) override {
    SimilarCatalogEntry best;
    if (!holds(lookup.GetCatalogType())) return best;
    const Suggestion found = suggest_table(statement_.names(), name, lookup.GetEntryName());
    best.name = found.name;
    best.score = found.score;
    if (statement_.access() == nullptr) return best;
    for (const auto& [id, keyed] : statement_.access()->definitions().tables) {
      if (keyed->schema != name) continue;
      const double score = StringUtil::SimilarityRating(keyed->name, lookup.GetEntryName());
      if (score <= best.score) continue;
      best.name = keyed->name;
      best.score = score;
    }
    return best;
  }

  Entry CreateIndex(CatalogTransaction, CreateIndexInfo&, TableCatalogEntry&) override {
    refuse_write();
  }
  Entry CreateFunction(CatalogTransaction, CreateFunctionInfo&) override { refuse_write(); }
  Entry CreateTable(CatalogTransaction, BoundCreateTableInfo&) override { refuse_write(); }
  Entry CreateView(CatalogTransaction, CreateViewInfo&) override { refuse_write(); }
  Entry CreateSequence(CatalogTransaction, CreateSequenceInfo&) override { refuse_write(); }
  Entry CreateTableFunction(CatalogTransaction, CreateTableFunctionInfo&) override {
    refuse_write();
  }
  Entry CreateCopyFunction(CatalogTransaction, CreateCopyFunctionInfo&) override { refuse_write(); }
  Entry CreatePragmaFunction(CatalogTransaction, CreatePragmaFunctionInfo&) override {
    refuse_write();
  }
  Entry CreateCollation(CatalogTransaction, CreateCollationInfo&) override { refuse_write(); }
  Entry CreateType(CatalogTransaction, CreateTypeInfo&) override { refuse_write(); }
  void DropEntry(ClientContext&, DropInfo&) override { refuse_write(); }
  void Alter(CatalogTransaction, AlterInfo&) override { refuse_write(); }

 private:
  static bool holds(CatalogType kind) {
    return kind == CatalogType::TABLE_ENTRY || kind == CatalogType::VIEW_ENTRY;
  }

  StreamTable& table(ClientContext& context, const NamedStream& named) {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<StreamTable>& entry = tables_[named.table];
    if (!entry) entry = StreamTable::make(context, statement_, *this, named);
    return *entry;
  }

  KeyedTable& table(const tables::TableHandle& keyed) {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<KeyedTable>& entry = keyed_tables_[keyed->id];
    if (!entry) entry = KeyedTable::make(statement_, *this, keyed);
    return *entry;
  }

  Entry function(ClientContext& context, const std::string& marked) {
    const bool is_qualified = marked.ends_with(sql::qualified_call_mark);
    const std::string wanted = marked.substr(0, marked.size() - (is_qualified ? 1 : 0));
    if (wanted.empty() || StringUtil::CharacterIsOperator(wanted.back())) return nullptr;
    TableAccess* const access = statement_.access();
    if (access == nullptr || access->definitions().find_routines(name, wanted).empty()) {
      return is_qualified ? method(context, wanted) : nullptr;
    }
    std::vector<std::string> schemas{name};
    CatalogEntry* builtin = nullptr;
    if (!is_qualified) {
      std::ranges::move(search_path_of(context), std::back_inserter(schemas));
      builtin = find_builtin(context, CatalogType::SCALAR_FUNCTION_ENTRY, wanted);
      if (builtin != nullptr && builtin->type != CatalogType::SCALAR_FUNCTION_ENTRY &&
          is_postgres_function(wanted)) {
        return nullptr;
      }
    }
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<CatalogEntry>& entry = functions_[marked];
    if (!entry) {
      entry = make_routine_entry(*this, wanted,
                                 routines_named(access->definitions(), schemas, wanted), builtin);
    }
    return entry.get();
  }

  /// DuckDB reads `x.lower()` as `lower(x)` if it finds the name, with its mark, on the search
  /// path.
  Entry method(ClientContext& context, const std::string& wanted) {
    CatalogEntry* const builtin = find_builtin(context, CatalogType::SCALAR_FUNCTION_ENTRY, wanted);
    if (builtin == nullptr) {
      sql::raise(sql::refuse(sql::Condition::undefined_function, "function {:.300} does not exist",
                             wanted));
    }
    return std::ranges::contains(search_path_of(context), name) ? builtin : nullptr;
  }

  CatalogEntry& view(ClientContext& context, const NamedView& named) {
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<CatalogEntry>& entry = views_[named.table];
    if (!entry) entry = make_view_entry(context, *this, named);
    return *entry;
  }

  StreamTable& name_only(const NamedStream& named) {
    const std::scoped_lock lock(mutex_);
    return *names_.emplace_back(StreamTable::make_name(statement_, *this, named));
  }

  Statement& statement_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<StreamTable>> tables_;
  std::vector<std::unique_ptr<StreamTable>> names_;
  std::map<std::string, std::unique_ptr<CatalogEntry>> views_;
  std::map<tables::ObjectId, std::unique_ptr<KeyedTable>> keyed_tables_;
  std::map<std::string, std::unique_ptr<CatalogEntry>> functions_;
};

struct StorageInfo final : StorageExtensionInfo {
  std::function<void(ClientContext&)> begin;
};

class StreamCatalog final : public Catalog {
 public:
  StreamCatalog(AttachedDatabase& database, const StorageInfo& info)
      : Catalog(database), begin_(info.begin) {}

  optional_ptr<SchemaCatalogEntry> LookupSchema(CatalogTransaction transaction,
                                                const EntryLookupInfo& lookup,
                                                OnEntryNotFound if_missing) override {
    Statement& statement = statement_of(transaction.GetContext());
    const string& wanted = lookup.GetEntryName();
    if (const auto name =
            statement.names().find_schema(wanted.empty() ? sql::default_schema : wanted)) {
      return &schema_entry(statement, *name);
    }
    if (if_missing == OnEntryNotFound::RETURN_NULL) return nullptr;
    throw CatalogException::MissingEntry(lookup, "");
  }

  void ScanSchemas(ClientContext& context,
                   std::function<void(SchemaCatalogEntry&)> visit) override {
    Statement& statement = statement_of(context);
    size_t count = 0;
    for (const std::string& name : statement.names().walk_schemas()) {
      check_listed_count(++count, "schemas");
      visit(schema_entry(statement, name));
    }
  }

  void Initialize(bool) override {}
  string GetCatalogType() override { return sql::database_name; }
  string GetDefaultSchema() const override { return sql::default_schema; }
  DatabaseSize GetDatabaseSize(ClientContext&) override { return {}; }
  bool InMemory() override { return false; }
  string GetDBPath() override { return {}; }

  Entry CreateSchema(CatalogTransaction, CreateSchemaInfo&) override { refuse_write(); }
  void DropSchema(ClientContext&, DropInfo&) override { refuse_write(); }
  PhysicalOperator& PlanCreateTableAs(ClientContext&, PhysicalPlanGenerator&, LogicalCreateTable&,
                                      PhysicalOperator&) override {
    refuse_write();
  }
  PhysicalOperator& PlanInsert(ClientContext&, PhysicalPlanGenerator&, LogicalInsert&,
                               optional_ptr<PhysicalOperator>) override {
    refuse_write();
  }
  PhysicalOperator& PlanDelete(ClientContext&, PhysicalPlanGenerator&, LogicalDelete&,
                               PhysicalOperator&) override {
    refuse_write();
  }
  PhysicalOperator& PlanUpdate(ClientContext&, PhysicalPlanGenerator&, LogicalUpdate&,
                               PhysicalOperator&) override {
    refuse_write();
  }
  unique_ptr<LogicalOperator> BindCreateIndex(Binder&, CreateStatement&, TableCatalogEntry&,
                                              unique_ptr<LogicalOperator>) override {
    refuse_write();
  }

 private:
  Statement& statement_of(ClientContext& context) {
    if (Statement::current(context) == nullptr) begin_(context);
    return *Statement::current(context);
  }

  SchemaCatalogEntry& schema_entry(Statement& statement, const std::string& name) {
    return statement.schema(name, [&] {
      CreateSchemaInfo info;
      info.schema = name;
      return std::make_unique<Namespace>(*this, info, statement);
    });
  }

  std::function<void(ClientContext&)> begin_;
};

/// DuckDB wants a transaction for each database that a query reads. The cut does the isolating.
class Transactions final : public TransactionManager {
 public:
  using TransactionManager::TransactionManager;

  Transaction& StartTransaction(ClientContext& context) override {
    auto transaction = std::make_unique<Transaction>(*this, context);
    Transaction& started = *transaction;
    const std::scoped_lock lock(mutex_);
    open_.emplace(&started, std::move(transaction));
    return started;
  }
  ErrorData CommitTransaction(ClientContext&, Transaction& transaction) override {
    RollbackTransaction(transaction);
    return {};
  }
  void RollbackTransaction(Transaction& transaction) override {
    const std::scoped_lock lock(mutex_);
    open_.erase(&transaction);
  }
  void Checkpoint(ClientContext&, bool) override { refuse_write(); }

 private:
  std::mutex mutex_;
  std::map<Transaction*, std::unique_ptr<Transaction>> open_;
};

}  // namespace

StreamTable* stream_of(ClientContext& context, CatalogEntry* entry) {
  auto* const keyed = dynamic_cast<KeyedTable*>(entry);
  if (keyed == nullptr) return dynamic_cast<StreamTable*>(entry);
  return keyed->schema.Cast<Namespace>().stream(context, keyed->name);
}

shared_ptr<StorageExtension> make_stream_storage(std::function<void(ClientContext&)> begin) {
  auto info = make_shared_ptr<StorageInfo>();
  info->begin = std::move(begin);
  auto storage = make_shared_ptr<StorageExtension>();
  storage->storage_info = std::move(info);
  storage->attach = [](optional_ptr<StorageExtensionInfo> given, ClientContext&,
                       AttachedDatabase& database, const string&, AttachInfo&,
                       AttachOptions&) -> unique_ptr<Catalog> {
    return make_uniq<StreamCatalog>(database, static_cast<StorageInfo&>(*given));
  };
  storage->create_transaction_manager =
      [](optional_ptr<StorageExtensionInfo>, AttachedDatabase& database,
         Catalog&) -> unique_ptr<TransactionManager> { return make_uniq<Transactions>(database); };
  return storage;
}

}  // namespace weir::sql_streams
