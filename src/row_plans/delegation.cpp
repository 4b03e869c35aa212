#include "row_plans/delegation.hpp"

#include <absl/cleanup/cleanup.h>

#include <duckdb/common/vector_operations/vector_operations.hpp>
#include <duckdb/main/pending_query_result.hpp>
#include <duckdb/transaction/meta_transaction.hpp>
#include <set>
#include <thread>

#include "dialect/duckdb_errors.hpp"
#include "ingest/staging.hpp"
#include "row_plans/access.hpp"
#include "rows/vectors.hpp"
#include "sql_streams/stream_database.hpp"

namespace weir::row_plans {
namespace {

constexpr size_t max_spare_connections = 2;

/// Gives DuckDB's transaction the start of ours.
struct StartTime final : duckdb::ClientContextState {
  void TransactionBegin(duckdb::MetaTransaction& transaction, duckdb::ClientContext&) override {
    transaction.start_timestamp = duckdb::timestamp_t(microseconds);
  }

  int64_t microseconds = 0;
};

/// DuckDB's own loop would neither poll nor rest while other threads have the work.
void work_to_end(duckdb::PendingQueryResult& pending, MachineAccess& access) {
  constexpr int spins_before_rest = 200;
  for (int idle_turns = 0;;) {
    const duckdb::PendingExecutionResult state = pending.ExecuteTask();
    if (duckdb::PendingQueryResult::IsExecutionFinished(state)) return;
    access.check_time();
    idle_turns = state == duckdb::PendingExecutionResult::RESULT_NOT_READY ? 0 : idle_turns + 1;
    if (idle_turns > spins_before_rest) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

/// What the transaction has staged or emitted for the streams that a query reads. Null if it has
/// emitted nothing.
std::unique_ptr<ingest::Staging> with_emitted(tables::Transaction& transaction,
                                              const ingest::Staging* staged,
                                              const Footprint& footprint) {
  if (transaction.emissions().count() == 0) return nullptr;
  std::set<StreamId> streams;
  for (const Footprint::Access& access : footprint.accesses) {
    if (access.relation.is_stream) streams.emplace(access.relation.value);
  }
  if (streams.empty()) return nullptr;
  auto all = std::make_unique<ingest::Staging>(transaction.database().streams());
  const auto check = [](const Status& done) {
    sql::or_raise(done.transform_error(sql::to_failure));
  };
  for (const StreamId stream : streams) {
    for (const size_t index :
         staged ? staged->batches_of(stream, staged->count()) : std::vector<size_t>()) {
      const ingest::Staging::Entry entry = staged->entry(index);
      std::vector<ingest::Encoded> copy{{entry.partition}};
      check(staged->read(index, copy.front().batch));
      check(all->add(entry.stream, std::move(copy)));
    }
    for (commits::Events& events : transaction.emissions().peek(stream))
      check(all->add(events.stream, {{events.partition, std::move(events.batch)}}));
  }
  return all;
}

class Delegated final : public Statement {
 public:
  Delegated(Machine& machine, const BoundQuery& query, const Scope& scope)
      : machine_(machine), search_path_(machine.search_path(scope)), names_(query.bound.names) {
    std::tie(tree_, inputs_) = query.prepare();
    inputs_.are_constant = true;
  }

  uint64_t run(const RowSink& sink) override {
    auto& spares = machine_.state().spare_connections;
    if (spares.empty())
      spares.push_back(std::make_unique<Connection>(machine_.services().instance));
    std::unique_ptr<Connection> connection = std::move(spares.back());
    spares.pop_back();
    const absl::Cleanup give_back = [&] {
      if (spares.size() < max_spare_connections) spares.push_back(std::move(connection));
    };
    connection->apply(machine_.state().settings, machine_.state().process_id);
    connection->set_search_path(search_path_);
    return send(connection->context(), *execute(connection->context()), sink);
  }

 private:
  duckdb::unique_ptr<duckdb::QueryResult> execute(duckdb::ClientContext& context) {
    tables::Transaction& transaction = machine_.transaction();
    const tables::Transaction::Surroundings& surroundings = transaction.surroundings;
    sql::StreamDatabase& streams = machine_.services().streams;
    const auto access = std::make_shared<MachineAccess>(machine_, MachineAccess::Purpose::running);
    context.registered_state->GetOrCreate<StartTime>("weir_start")->microseconds =
        transaction.start_time;
    const ingest::Staging* const staged = surroundings.staged ? surroundings.staged() : nullptr;
    const std::unique_ptr<ingest::Staging> own = with_emitted(transaction, staged, footprint);
    streams.begin_statement(context, transaction.caller(), own ? own.get() : staged, access);
    const InputsInUse use(context, inputs_);
    duckdb::unique_ptr<duckdb::QueryResult> result;
    const sql::Outcome<void> outcome = sql::catching([&] {
      duckdb::QueryParameters parameters;
      parameters.memory_type = duckdb::QueryResultMemoryType::BUFFER_MANAGED;
      const auto pending = context.PendingQuery(tree_->Copy(), parameters);
      if (!pending->HasError()) work_to_end(*pending, *access);
      if (pending->HasError()) pending->ThrowError();
      result = pending->Execute();
      if (result->HasError()) result->ThrowError();
    });
    if (!outcome) {
      // This waits for the threads that are still at work.
      context.Interrupt();
      context.CancelTransaction();
    }
    for (std::string& notice : streams.end_statement(context)) {
      if (surroundings.notify)
        surroundings.notify({sql::Condition::successful_completion, std::move(notice)});
    }
    access->rethrow();
    sql::or_raise(outcome);
    return result;
  }

  uint64_t send(duckdb::ClientContext& context, duckdb::QueryResult& result, const RowSink& sink) {
    const std::vector<size_t> places = places_in(result);
    rows::Row row(columns.size());
    uint64_t count = 0;
    while (const auto chunk = result.Fetch()) {
      std::vector<duckdb::Vector> vectors;
      vectors.reserve(columns.size());
      for (size_t column = 0; column < columns.size(); ++column) {
        duckdb::Vector& vector = vectors.emplace_back(columns[column].type.logical, chunk->size());
        duckdb::VectorOperations::Cast(context, chunk->data[places[column]], vector, chunk->size());
        vector.Flatten(chunk->size());
      }
      for (size_t place = 0; place < chunk->size(); ++place) {
        machine_.transaction().poll();
        for (size_t column = 0; column < row.size(); ++column)
          row[column] = rows::read(vectors[column], place);
        ++count;
        if (!sink(row)) return count;
      }
    }
    return count;
  }

  /// Where each column is now. A stream that has no schema gains columns with its records.
  std::vector<size_t> places_in(const duckdb::QueryResult& result) {
    const bool is_same = result.names == names_;
    if (!is_same) machine_.state().is_stale = true;
    std::vector<size_t> places;
    for (const std::string& name : names_) {
      places.push_back(is_same ? places.size()
                               : std::ranges::find(result.names, name) - result.names.begin());
      if (places.back() < result.names.size()) continue;
      sql::raise(sql::refuse(sql::Condition::undefined_column,
                             R"(column "{}" is no longer in the query's result)", name));
    }
    return places;
  }

  Machine& machine_;
  const std::vector<std::string> search_path_;
  const duckdb::vector<std::string> names_;
  duckdb::unique_ptr<duckdb::SQLStatement> tree_;
  Inputs inputs_;
};

}  // namespace

StatementPointer delegate(Machine& machine, const BoundQuery& query, const Scope& scope) {
  return std::make_unique<Delegated>(machine, query, scope);
}

}  // namespace weir::row_plans
