#pragma once

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/main/client_context.hpp>

#include "sql_streams/summaries.hpp"
#include "sql_streams/table_names.hpp"

namespace weir::lake {
class Lake;
}
namespace weir::registry {
class Service;
}
namespace weir::state {
class Store;
}

namespace weir::tables {
struct View;
}

namespace weir::sql_streams {

struct ScanPlan;
class TableAccess;

/// Throws the error as DuckDB's, or as an interruption if the query has been cancelled.
[[noreturn]] void throw_error(const duckdb::ClientContext& context, const Error& error);

template <typename T>
T value_or_throw(const duckdb::ClientContext& context, Result<T> result) {
  if (!result) throw_error(context, result.error());
  return *std::move(result);
}

/// One statement's view of the streams: its cut, the catalog entries made for it, and its notices.
/// Thread-safe.
class Statement : public std::enable_shared_from_this<Statement> {
 public:
  Statement(streams::Streams& streams, const registry::Service& registry, lake::Lake* lake,
            Summaries& summaries, const Caller& caller, Staged staged,
            std::shared_ptr<TableAccess> access = nullptr)
      : streams_(streams),
        registry_(registry),
        lake_(lake),
        summaries_(summaries),
        caller_(caller),
        staged_(staged),
        access_(std::move(access)) {}

  /// Makes `statement` the context's current one.
  static void begin(duckdb::ClientContext& context, std::shared_ptr<Statement> statement);
  /// Lets go of the context's statement, and so of its cut, once no result refers to it.
  static void end(duckdb::ClientContext& context);
  /// For the statements that begin later.
  static void allow_parquet(duckdb::ClientContext& context, bool is_allowed);
  /// Null if none has begun.
  static Statement* current(duckdb::ClientContext& context);

  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] TableNames names() const { return {streams_, caller_, access()}; }
  [[nodiscard]] const registry::Service& registry() const { return registry_; }
  /// Null if the statement is to read raw batches only.
  [[nodiscard]] lake::Lake* lake() const { return lake_; }
  [[nodiscard]] Summaries& summaries() const { return summaries_; }
  /// Null in the server's own queries, which see no tables.
  [[nodiscard]] TableAccess* access() const { return access_.get(); }
  /// The stream at this statement's cut, which the first call takes.
  [[nodiscard]] Source source(duckdb::ClientContext& context, streams::StreamHandle stream);

  using SchemaMaker = std::function<std::unique_ptr<duckdb::SchemaCatalogEntry>()>;
  duckdb::SchemaCatalogEntry& schema(const std::string& name, const SchemaMaker& make);

  /// Makes `owned` last as long as the statement.
  void keep(Pin owned);

  /// Notes that one scan of the stream has met this many undecodable records so far.
  void note_undecodable(const std::string& stream, uint64_t count);
  void note_overflow(const std::string& stream);
  /// Sends the notice once, however often it is given.
  void note(std::string notice);
  [[nodiscard]] std::vector<std::string> take_notices();

  /// For the sizes of tables. May be null.
  const state::Store* store = nullptr;
  /// Set to bind an incremental view's query, which can then not be run. It finds just the streams
  /// and plain views that this has, with the columns that they had.
  const tables::View* pinned = nullptr;
  /// The plain views that it has named, by their names in the catalog. Only binding adds to it.
  std::set<std::string> views_named;
  /// Set as such a call is bound.
  std::atomic<bool> calls_volatile_routine = false;
  /// See `lists_columns`.
  std::atomic<bool> needs_listed_columns = true;
  /// See `choose_runs`.
  std::function<ScanPlan()> plan_chosen_runs;
  /// How many streams have been given to DuckDB's own listings.
  std::atomic<size_t> listed_count = 0;

 private:
  streams::Streams& streams_;
  const registry::Service& registry_;
  lake::Lake* lake_;
  Summaries& summaries_;
  const Caller caller_;
  const Staged staged_;
  const std::shared_ptr<TableAccess> access_;
  std::mutex mutex_;
  std::optional<streams::Cut> cut_;
  std::map<std::string, std::unique_ptr<duckdb::SchemaCatalogEntry>> schemas_;
  std::vector<Pin> kept_;
  std::map<std::string, uint64_t> undecodable_;
  std::set<std::string> notices_;
};

}  // namespace weir::sql_streams
