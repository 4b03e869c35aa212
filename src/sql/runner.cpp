#include "sql/runner.hpp"

#include <charconv>
#include <duckdb/execution/executor.hpp>
#include <duckdb/main/client_context.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/connection.hpp>
#include <duckdb/main/database.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/parser/tableref/column_data_ref.hpp>
#include <duckdb/planner/planner.hpp>
#include <duckdb/storage/buffer_manager.hpp>
#include <duckdb/transaction/meta_transaction.hpp>
#include <ranges>
#include <thread>

#include "dialect/conversion.hpp"
#include "dialect/dialect.hpp"
#include "dialect/duckdb_errors.hpp"
#include "dialect/priority.hpp"
#include "sql/instance.hpp"
#include "sql/relation.hpp"
#include "sql/table_transaction.hpp"
#include "sql_streams/statement.hpp"
#include "sql_streams/stream_database.hpp"
#include "sql_streams/view_parser.hpp"

namespace weir::sql {
namespace {

using duckdb::ClientContext;
using duckdb::LogicalType;
using ParameterValues = duckdb::case_insensitive_map_t<duckdb::BoundParameterData>;
using Tree = duckdb::unique_ptr<duckdb::SQLStatement>;

/// Each round of inference binds the query twice, and settles at least one parameter.
constexpr int max_inference_rounds = 8;

struct Binding {
  std::vector<Column> columns;
  duckdb::bound_parameter_map_t parameters;
};

bool is_explain(const Query& query) {
  return query.tree->type == duckdb::StatementType::EXPLAIN_STATEMENT;
}

std::vector<Column> columns_of(const Query& query, const std::vector<std::string>& names,
                               const std::vector<LogicalType>& types) {
  if (is_explain(query)) return {{"QUERY PLAN", Type::text}};
  return result_columns(query, names, types);
}

/// The values of the parameters that the query uses. `value_of` takes an index from 0.
ParameterValues collect_values(const Query& query, auto value_of) {
  ParameterValues values;
  for (const auto& [name, place] : query.tree->named_param_map) {
    const std::optional<duckdb::Value> value = value_of(std::stoul(name) - 1);
    if (value) values.emplace(name, duckdb::BoundParameterData(*value));
  }
  return values;
}

/// Replaces DuckDB's one row of drawing with a row per line, as psql expects.
duckdb::unique_ptr<duckdb::DataChunk> plan_lines(duckdb::DataChunk& plan) {
  std::vector<std::string> lines;
  for (size_t row = 0; row < plan.size(); ++row) {
    const std::string drawing = plan.GetValue(1, row).ToString();
    std::ranges::move(duckdb::StringUtil::Split(drawing, '\n'), std::back_inserter(lines));
  }
  auto chunk = duckdb::make_uniq<duckdb::DataChunk>();
  chunk->Initialize(duckdb::Allocator::DefaultAllocator(), {LogicalType::VARCHAR},
                    std::max<size_t>(lines.size(), STANDARD_VECTOR_SIZE));
  for (size_t row = 0; row < lines.size(); ++row) chunk->SetValue(0, row, lines[row]);
  chunk->SetCardinality(lines.size());
  return chunk;
}

/// Works on the query until it has rows. DuckDB's own loop spins while other threads have the work.
void work_until_ready(duckdb::PendingQueryResult& pending) {
  using enum duckdb::PendingExecutionResult;
  constexpr auto spin_time = std::chrono::microseconds(200);
  auto last_work = std::chrono::steady_clock::now();
  or_raise(repeat_politely([&] {
    const duckdb::PendingExecutionResult state = pending.ExecuteTask();
    if (duckdb::PendingQueryResult::IsResultReady(state)) return false;
    const auto now = std::chrono::steady_clock::now();
    if (state == RESULT_NOT_READY) {
      last_work = now;
    } else if (now - last_work > spin_time) {
      std::this_thread::sleep_for(
          std::min<std::chrono::nanoseconds>((now - last_work) / 8, std::chrono::milliseconds(1)));
    }
    return true;
  }));
}

/// Comes last, as no walk of a tree knows this kind of table.
Tree with_source(Tree tree, Relation* source) {
  if (source == nullptr) return tree;
  auto& table = tree->Cast<duckdb::SelectStatement>().node->Cast<duckdb::SelectNode>().from_table;
  auto rows = duckdb::make_uniq<duckdb::ColumnDataRef>(*source->rows, source->names);
  rows->alias = table->alias;
  table = std::move(rows);
  return tree;
}

/// A worker that fails interrupts the others, and `Fetch` would report that instead of the failure.
void work_until_ready(duckdb::StreamQueryResult& stream, ClientContext& context) {
  if (stream.HasError() || !stream.IsOpen()) return;
  try {
    for (auto state = stream.ExecuteTask(); !duckdb::StreamQueryResult::IsChunkReady(state);
         state = stream.ExecuteTask()) {
      if (state == duckdb::StreamExecutionResult::BLOCKED) stream.WaitForTask();
    }
  } catch (const duckdb::InterruptException&) {
    if (context.GetExecutor().HasError()) context.GetExecutor().ThrowException();
    throw;
  }
}

}  // namespace

void CancelSignal::raise(Cause cause) {
  const std::scoped_lock lock(mutex_);
  if (cause_ != Cause::request) cause_ = cause;
  if (working_ != nullptr) working_->Interrupt();
}

void CancelSignal::clear() {
  const std::scoped_lock lock(mutex_);
  cause_.reset();
}

void CancelSignal::forget_timeout() {
  const std::scoped_lock lock(mutex_);
  if (cause_ == Cause::timeout) cause_.reset();
}

void CancelSignal::direct_at(ClientContext* context) {
  const std::scoped_lock lock(mutex_);
  working_ = context;
  if (cause_ && working_ != nullptr) working_->Interrupt();
}

Outcome<void> CancelSignal::check() {
  const std::scoped_lock lock(mutex_);
  if (!cause_) return {};
  return refuse(Condition::query_canceled, "canceling statement due to {}",
                cause_ == Cause::timeout ? "statement timeout" : "user request");
}

/// Makes DuckDB's transactions, of which each statement has its own, part of the session's.
struct SessionTies final : duckdb::ClientContextState {
  explicit SessionTies(CancelSignal& cancel) : signal(cancel) {}

  /// DuckDB clears its interrupt flag as a transaction begins, which would lose an early cancel.
  void QueryBegin(ClientContext& context) override { signal.direct_at(&context); }
  void TransactionBegin(duckdb::MetaTransaction& transaction, ClientContext& /*context*/) override {
    if (start_time) transaction.start_timestamp = duckdb::timestamp_t(*start_time);
  }

  CancelSignal& signal;
  std::optional<int64_t> start_time;
};

struct Runner::State {
  State(Instance& owner, const Caller& on_behalf_of, CancelSignal& signal,
        TableTransaction& transaction)
      : instance(owner),
        caller(on_behalf_of),
        cancel(signal),
        tables(transaction),
        connection(owner.database()) {
    install_view_parser(context);
    context.registered_state->Insert("weir_ties", ties);
  }

  /// Runs `work` where a cancel can reach it.
  template <typename Work>
  Outcome<std::invoke_result_t<Work>> guarded(std::string_view text, Work work) {
    cancel.direct_at(&context);
    auto outcome = catching(
        [&] {
          or_raise(cancel.check());
          return work();
        },
        text);
    cancel.direct_at(nullptr);
    // Only the signal knows why.
    if (!outcome && outcome.error().condition == Condition::query_canceled)
      WEIR_TRY(cancel.check());
    if (!outcome && outcome.error().condition == Condition::undefined_column)
      explain_absence(outcome.error());
    return outcome;
  }

  /// What binding has noted, such as damaged records, may be why a column is missing.
  void explain_absence(Failure& failure) {
    sql_streams::Statement* const current = sql_streams::Statement::current(context);
    if (current == nullptr) return;
    for (const std::string& notice : current->take_notices()) failure.message += "\n" + notice;
  }

  /// The same for work that only binds, and leaves nothing that needs the cut.
  template <typename Work>
  Outcome<std::invoke_result_t<Work>> guarded_binding(std::string_view text, Work work) {
    auto outcome = guarded(text, work);
    instance.streams().end_statement(context);
    return outcome;
  }

  void begin_statement() {
    instance.streams().begin_statement(context, caller, staged,
                                       tables.access(!is_reading, uses_tables));
  }

  /// Takes a new cut, and gives the tree to bind at it.
  Tree begin_statement(const Query& subject) {
    Tree tree = subject.tree->Copy();
    begin_statement();
    instance.streams().resolve_names(context, *tree);
    adapt(*tree, subject.text);
    return tree;
  }

  Binding bind(const Query& subject, Tree tree, ParameterValues values) {
    Binding binding;
    context.RunFunctionInTransaction([&] {
      cancel.direct_at(&context);
      duckdb::Planner planner(context);
      planner.parameter_data = std::move(values);
      planner.CreatePlan(with_source(std::move(tree), source.get()));
      binding = {columns_of(subject, planner.names, planner.types), std::move(planner.value_map)};
    });
    return binding;
  }

  /// Some functions read a constant argument as they bind, and would reject a sample, but not NULL.
  Binding bind_samples(const Query& subject, const duckdb::SQLStatement& tree, auto& types) {
    const auto samples = [&](bool are_null) {
      return collect_values(subject, [&](size_t index) {
        return std::optional<Type>(types[index]).transform([&](Type type) {
          return are_null ? to_value(context, type, {}) : sample_value(type);
        });
      });
    };
    try {
      return bind(subject, tree.Copy(), samples(false));
    } catch (const std::exception&) {
      if (subject.parameter_count == 0 || context.IsInterrupted()) throw;
      return bind(subject, tree.Copy(), samples(true));
    }
  }

  /// Whether binding `tree` settled any more of `types`.
  bool settle(const Query& subject, const duckdb::SQLStatement& tree,
              std::vector<std::optional<Type>>& types) {
    bool has_settled = false;
    for (const auto& [name, parameter] : bind_samples(subject, tree, types).parameters) {
      types[std::stoul(name) - 1] = client_type(parameter->return_type);
      has_settled = true;
    }
    return has_settled;
  }

  duckdb::unique_ptr<duckdb::DataChunk> next_chunk() {
    if (held) {
      auto next = duckdb::make_uniq<duckdb::DataChunk>();
      held->InitializeScanChunk(*next);
      return held->Scan(held_scan, *next) ? std::move(next) : nullptr;
    }
    if (!pending && !result) {
      raise(refuse(Condition::invalid_cursor_name, "the query has ended with its transaction"));
    }
    if (pending) {
      work_until_ready(*pending);
      if (pending->HasError()) pending->ThrowError();
      result = pending->Execute();
      pending.reset();
    }
    if (auto* stream = dynamic_cast<duckdb::StreamQueryResult*>(result.get()))
      work_until_ready(*stream, context);
    auto next = result->HasError() ? nullptr : result->Fetch();
    if (result->HasError()) result->ThrowError();
    return next && is_explain(*query) ? plan_lines(*next) : std::move(next);
  }

  /// Makes `chunk` one that has rows left to give, or null at the end.
  void advance() {
    if (chunk && chunk_given < chunk->size()) return;
    chunk = next_chunk();
    chunk_given = 0;
  }

  Instance& instance;
  const Caller caller;
  CancelSignal& cancel;
  TableTransaction& tables;
  std::atomic<bool> uses_tables = false;
  duckdb::Connection connection;
  ClientContext& context = *connection.context;
  std::optional<Settings> settings;
  bool is_utc = true;
  duckdb::shared_ptr<SessionTies> ties = duckdb::make_shared_ptr<SessionTies>(cancel);
  const ingest::Staging* staged = nullptr;
  std::shared_ptr<Relation> source;

  const Query* query = nullptr;
  bool is_reading = false;
  Pin memory;
  duckdb::unique_ptr<duckdb::PendingQueryResult> pending;
  duckdb::unique_ptr<duckdb::QueryResult> result;
  duckdb::unique_ptr<duckdb::DataChunk> chunk;
  size_t chunk_given = 0;
  /// The part of `chunk` that was given last, if not all.
  duckdb::DataChunk part;
  std::unique_ptr<duckdb::ColumnDataCollection> held;
  duckdb::ColumnDataScanState held_scan;
  std::vector<ColumnConverter> converters;
  Rows rows;
  std::vector<std::string> notices;
};

Runner::Runner(Instance& instance, const Caller& caller, CancelSignal& cancel,
               TableTransaction& tables)
    : state_(std::make_unique<State>(instance, caller, cancel, tables)) {}

Runner::~Runner() { finish(); }

Outcome<void> Runner::apply(const Settings& settings, int32_t process_id) {
  if (state_->settings == settings) return {};
  return catching([&] {
    state_->is_utc = StreamDatabase::apply(state_->context, settings, process_id);
    state_->settings = settings;
  });
}

void Runner::join_transaction(int64_t start_time, const ingest::Staging* staged) {
  state_->ties->start_time = start_time;
  state_->staged = staged;
}

void Runner::substitute(std::shared_ptr<Relation> source) { state_->source = std::move(source); }

Outcome<void> Runner::within(const std::function<Outcome<void>(ClientContext&)>& work) {
  State& state = *state_;
  Outcome<void> outcome;
  WEIR_TRY(state.guarded_binding({}, [&] {
    state.begin_statement();
    state.context.RunFunctionInTransaction([&] {
      state.cancel.direct_at(&state.context);
      outcome = work(state.context);
    });
    // The work does not know why it was cancelled, or says so of one column.
    if (!outcome && outcome.error().condition == Condition::query_canceled) {
      or_raise(state.cancel.check());
    }
  }));
  return outcome;
}

Outcome<std::vector<Type>> Runner::infer_parameters(const Query& query,
                                                    std::vector<std::optional<Type>> types) {
  return state_->guarded_binding(query.text, [&] {
    const Tree tree = state_->begin_statement(query);
    const Tree tied = tree->Copy();
    tie_parameters_to_operands(*tied);
    for (int round = 0; round < max_inference_rounds; ++round) {
      const auto open = std::ranges::find(types, std::optional<Type>());
      if (open == types.end()) break;
      if (state_->settle(query, *tree, types)) continue;
      // The tied form may not bind at all, as for `day + $1 > other_day`.
      if (!catching([&] { return state_->settle(query, *tied, types); }).value_or(false)) {
        *open = Type::text;
      }
    }
    std::vector<Type> settled;
    settled.reserve(types.size());
    for (const std::optional<Type>& type : types) settled.push_back(type.value_or(Type::text));
    return settled;
  });
}

Outcome<std::vector<Column>> Runner::describe(const Query& query, std::span<const Type> types) {
  return state_->guarded_binding(query.text, [&] {
    return state_->bind_samples(query, *state_->begin_statement(query), types).columns;
  });
}

Outcome<std::vector<Column>> Runner::start(const Query& query, std::span<const Type> types,
                                           std::span<const Argument> arguments) {
  State& state = *state_;
  return state.guarded(query.text, [&] {
    ParameterValues values = collect_values(query, [&](size_t index) {
      return to_value(state.context, types[index], arguments[index]);
    });
    state.query = &query;
    state.is_reading = true;
    state.memory = state.instance.reserve_query_memory();
    state.pending =
        state.context.PendingQuery(with_source(state.begin_statement(query), state.source.get()),
                                   values, duckdb::QueryResultOutputType::ALLOW_STREAMING);
    if (state.pending->HasError()) state.pending->ThrowError();
    return columns_of(query, state.pending->names, state.pending->types);
  });
}

Outcome<void> Runner::evaluate(const Query& query, std::vector<duckdb::Value>& row,
                               std::span<const Type> types, std::span<const Argument> arguments) {
  const Outcome<void> outcome = start(query, types, arguments).and_then([&](const auto&) {
    return state_->guarded(query.text, [&] {
      const auto chunk = state_->next_chunk();
      for (size_t index = 0; chunk && index < chunk->ColumnCount(); ++index) {
        row.push_back(chunk->GetValue(index, 0));
      }
    });
  });
  finish();
  return outcome;
}

Outcome<const Rows*> Runner::fetch(std::span<const Column> columns, size_t max_rows) {
  State& state = *state_;
  return state.guarded(state.query->text, [&]() -> const Rows* {
    state.advance();
    if (!state.chunk) return nullptr;
    const size_t first = state.chunk_given;
    const size_t count = std::min<size_t>(state.chunk->size() - first, max_rows);
    const bool is_whole = count == state.chunk->size();
    state.chunk_given += count;
    state.part.data.clear();
    for (size_t index = 0; !is_whole && index < columns.size(); ++index) {
      state.part.data.emplace_back(state.chunk->data[index], first, first + count);
    }
    state.converters.resize(columns.size());
    state.rows.count = count;
    state.rows.columns.clear();
    for (size_t index = 0; index < columns.size(); ++index) {
      state.rows.columns.push_back(state.converters[index].convert(
          state.context, (is_whole ? *state.chunk : state.part).data[index], count,
          columns[index].type, state.is_utc));
    }
    return &state.rows;
  });
}

Outcome<duckdb::DataChunk*> Runner::fetch_chunk() {
  State& state = *state_;
  return state.guarded(state.query->text, [&] {
    state.chunk = state.next_chunk();
    return state.chunk.get();
  });
}

Outcome<void> Runner::alongside(const std::function<void(ClientContext&)>& work) {
  return state_->guarded({}, [&] { work(state_->context); });
}

Outcome<void> Runner::hold_rest() {
  State& state = *state_;
  // The present chunk may point into what is held.
  if (state.held) return {};
  WEIR_TRY(state.guarded(state.query->text, [&] {
    state.advance();
    const duckdb::vector<LogicalType> types =
        state.chunk ? state.chunk->GetTypes() : duckdb::vector<LogicalType>{LogicalType::INTEGER};
    auto rest = std::make_unique<duckdb::ColumnDataCollection>(
        duckdb::BufferManager::GetBufferManager(state.context), types);
    or_raise(repeat_politely([&] {
      const auto next = state.chunk ? state.next_chunk() : nullptr;
      if (next) rest->Append(*next);
      return next != nullptr;
    }));
    rest->InitializeScan(state.held_scan);
    state.held = std::move(rest);
  }));
  stop_reading();
  return {};
}

std::vector<std::string> Runner::take_notices() { return std::exchange(state_->notices, {}); }

bool Runner::is_using_tables() const { return state_->is_reading && state_->uses_tables; }

void Runner::stop_reading() {
  State& state = *state_;
  if (!std::exchange(state.is_reading, false)) return;
  // Workers that are in the middle of a task would otherwise see it through.
  state.context.Interrupt();
  state.context.CancelTransaction();
  state.pending.reset();
  state.result.reset();
  if (!state.held) state.chunk.reset();
  state.notices = state.instance.streams().end_statement(state.context);
}

void Runner::finish() {
  State& state = *state_;
  stop_reading();
  state.query = nullptr;
  state.part.data.clear();
  state.chunk.reset();
  state.converters.clear();
  state.held_scan = {};
  state.held.reset();
  state.source.reset();
  state.memory.reset();
}

}  // namespace weir::sql
