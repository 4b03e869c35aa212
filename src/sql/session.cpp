#include "sql/session.hpp"

#include <algorithm>
#include <atomic>

#include "sql/duckdb_errors.hpp"
#include "sql/stream_actions.hpp"

namespace weir::sql {
namespace {

constexpr size_t max_columns = 32'767;

Outcome<void> check_width(const std::vector<Column>& columns) {
  if (columns.size() <= max_columns) return {};
  return refuse(Condition::program_limit_exceeded, "a result can have at most {} columns",
                max_columns);
}

}  // namespace

Cursor::Cursor(Session& session, StatementHandle statement, std::unique_ptr<Runner> runner)
    : session_(session), statement_(std::move(statement)), runner_(std::move(runner)) {}

Cursor::~Cursor() {
  if (!runner_) return;
  runner_->finish();
  session_.spare_runner_ = std::move(runner_);
}

Outcome<const Rows*> Cursor::fetch() {
  if (!runner_) return nullptr;
  const Outcome<const Rows*> rows = runner_->fetch(columns_);
  if (rows && *rows != nullptr) return rows;
  runner_->finish();
  for (std::string& notice : runner_->take_notices()) {
    session_.notify(Condition::successful_completion, std::move(notice));
  }
  session_.spare_runner_ = std::move(runner_);
  return rows.transform_error([&](const Failure& failure) { return statement_->locate(failure); });
}

Session::Session(Engine& engine, Instance& instance, const Caller& caller, const Settings& settings)
    : engine_(engine),
      instance_(instance),
      caller_(caller),
      defaults_(settings),
      transaction_(settings) {}

Session::~Session() = default;

Outcome<std::unique_ptr<Session>> Session::open(Engine& engine, const Caller& caller,
                                                const Settings& settings) {
  WEIR_LET(instance, engine.instance(caller.tenant));
  std::unique_ptr<Session> session(new Session(engine, *instance, caller, settings));
  WEIR_TRY(session->spare_runner());
  return session;
}

Outcome<std::vector<StatementHandle>> Session::parse(std::string_view text) {
  WEIR_LET(statements, parse_statements(engine_, text));
  for (const StatementHandle& statement : statements) {
    const auto* query = std::get_if<Query>(&statement->body);
    if (query != nullptr && query->parameter_count > 0) {
      return refuse(Condition::undefined_parameter, "there is no parameter ${}",
                    query->parameter_count);
    }
  }
  return std::move(statements);
}

Outcome<StatementHandle> Session::prepare(const std::string& name, std::string_view text,
                                          std::vector<std::optional<Type>> declared) {
  if (name.empty()) deallocate(name);
  if (prepared_.contains(name)) {
    return refuse(Condition::duplicate_prepared_statement,
                  R"(prepared statement "{}" already exists)", name);
  }
  WEIR_LET(statements, parse_statements(engine_, text));
  if (statements.size() > 1) {
    return refuse(Condition::syntax_error,
                  "cannot insert multiple commands into a prepared statement");
  }
  StatementHandle statement =
      statements.empty() ? std::make_shared<PreparedStatement>() : statements[0];
  const auto* query = std::get_if<Query>(&statement->body);
  if (query != nullptr) {
    WEIR_TRY(check_usable());
    declared.resize(std::max(declared.size(), query->parameter_count));
  }
  WEIR_LET(memory, engine_.hold(statement->memory.of_clients.bytes() + sizeof(PreparedStatement) +
                                name.size() + declared.size() * (sizeof(Type) + sizeof(uint32_t))));
  statement->memory = std::move(memory);
  if (query != nullptr && std::ranges::contains(declared, std::optional<Type>())) {
    WEIR_LET(runner, spare_runner());
    auto inferred = runner->infer_parameters(*query, std::move(declared));
    if (!inferred) return std::unexpected(statement->locate(inferred.error()));
    statement->parameter_types = std::move(*inferred);
  } else {
    for (const auto& type : declared)
      statement->parameter_types.push_back(type.value_or(Type::text));
  }
  // The unnamed statement is bound as it runs, which follows at once.
  if (!name.empty()) WEIR_TRY(describe(*statement));
  prepared_.emplace(name, statement);
  return statement;
}

Outcome<StatementHandle> Session::find_prepared(const std::string& name) const {
  if (const auto found = prepared_.find(name); found != prepared_.end()) return found->second;
  return refuse(Condition::invalid_sql_statement_name, R"(prepared statement "{}" does not exist)",
                name);
}

Outcome<void> Session::describe(PreparedStatement& statement) {
  const auto* query = std::get_if<Query>(&statement.body);
  if (query == nullptr) return {};
  WEIR_TRY(check_usable());
  if (statement.columns) return {};
  WEIR_LET(runner, spare_runner());
  auto columns = runner->describe(*query, statement.parameter_types);
  if (!columns) return std::unexpected(statement.locate(columns.error()));
  WEIR_TRY(check_width(*columns));
  statement.columns = std::move(*columns);
  return {};
}

Outcome<std::unique_ptr<Cursor>> Session::start(const StatementHandle& query,
                                                std::span<const Argument> arguments) {
  WEIR_TRY(check_usable());
  WEIR_TRY(spare_runner());
  auto cursor = std::make_unique<Cursor>(*this, query, std::move(spare_runner_));
  const auto planned =
      cursor->runner_->start(std::get<Query>(query->body), query->parameter_types, arguments);
  if (!planned) return std::unexpected(query->locate(planned.error()));
  WEIR_TRY(check_width(*planned));
  if (!query->columns) query->columns = *planned;
  if (*planned != *query->columns) WEIR_TRY(check_columns(*query, *planned));
  cursor->columns_ = *query->columns;
  return cursor;
}

/// The plan's columns differ from those promised. Either a stream has changed, or an argument has
/// swayed a type, as NULL does. In the second case the rows are converted to the promised types.
Outcome<void> Session::check_columns(PreparedStatement& statement,
                                     const std::vector<Column>& planned) {
  if (!statement.parameter_types.empty() &&
      std::ranges::equal(planned, *statement.columns, [](const Column& has, const Column& was) {
        // DuckDB types a NULL as an integer, and anything converts to text without loss.
        return has.name == was.name &&
               (has.type == was.type || has.type == Type::int4 || was.type == Type::text);
      })) {
    WEIR_LET(runner, spare_runner());
    WEIR_LET(columns, runner->describe(std::get<Query>(statement.body), statement.parameter_types));
    if (columns == *statement.columns) return {};
  }
  return std::unexpected(Failure{.condition = Condition::feature_not_supported,
                                 .message = "cached plan must not change result type",
                                 .hint = "Prepare the statement again.",
                                 .routine = "RevalidateCachedQuery"});
}

Outcome<std::string_view> Session::run(const Command& command) {
  using enum Command::Kind;
  const bool had_failed = status() == TransactionStatus::failed;
  if (command.kind != commit && command.kind != rollback && command.kind != rollback_to) {
    WEIR_TRY(check_usable());
  }
  WEIR_TRY(perform(command));
  return had_failed ? "ROLLBACK" : command.tag;
}

Outcome<void> Session::perform(const Command& command) {
  using Kind = Command::Kind;
  switch (command.kind) {
    case Kind::begin:
      return begin(command);
    case Kind::commit:
    case Kind::rollback:
      return end(command);
    case Kind::savepoint:
      return transaction_.save(command.name);
    case Kind::release:
      return transaction_.release(command.name);
    case Kind::rollback_to:
      return transaction_.rollback_to(command.name);
    case Kind::set:
      return assign(command.assignments);
    case Kind::reset_all:
      transaction_.set_all(defaults_);
      return {};
    case Kind::deallocate:
      WEIR_TRY(find_prepared(command.name));
      deallocate(command.name);
      return {};
    case Kind::discard_all:
      if (status() != TransactionStatus::idle) {
        return refuse(Condition::active_sql_transaction,
                      "DISCARD ALL cannot run inside a transaction block");
      }
      transaction_.set_all(defaults_);
      cursors_closed_ = true;
      [[fallthrough]];
    case Kind::deallocate_all:
      std::erase_if(prepared_, [](const auto& entry) { return !entry.first.empty(); });
      return {};
    case Kind::close_all:
      cursors_closed_ = true;
      return {};
    case Kind::discard_nothing:
      return {};
    case Kind::stream_statement:
      return change_streams(command);
  }
  std::unreachable();
}

Outcome<void> Session::change_streams(const Command& command) {
  // A rollback could not undo it.
  if (status() != TransactionStatus::idle) {
    return std::unexpected(
        Failure{.condition = Condition::active_sql_transaction,
                .message = std::string(command.tag) + " cannot run inside a transaction block",
                .hint = "End the transaction, or turn autocommit on."});
  }
  WEIR_LET(runner, spare_runner());
  WEIR_LET(effects, run_stream_statement(command.on_streams,
                                         {engine_, *runner, caller_, settings(), cancel_}));
  for (std::string& notice : effects.notices)
    notify(Condition::successful_completion, std::move(notice));
  return {};
}

Outcome<void> Session::assign(const std::vector<Assignment>& assignments) {
  for (const Assignment& assignment : assignments) {
    WEIR_LET(setting, Settings::find(assignment.setting));
    const std::string value = assignment.value.value_or(defaults_[setting]);
    // Only DuckDB knows which time zones exist, so it tries the value before it is kept.
    WEIR_LET(changed, settings().with(setting, value));
    WEIR_LET(runner, spare_runner());
    WEIR_TRY(runner->apply(changed, process_id_));
    WEIR_TRY(transaction_.set(setting, value, assignment.is_local));
  }
  return {};
}

Outcome<void> Session::begin(const Command& command) {
  if (status() != TransactionStatus::idle) {
    notify(Condition::active_sql_transaction, "there is already a transaction in progress");
  }
  WEIR_TRY(assign(command.assignments));
  transaction_.begin();
  return {};
}

Outcome<void> Session::end(const Command& command) {
  if (status() == TransactionStatus::idle) {
    if (command.chains) {
      return refuse(Condition::no_active_sql_transaction,
                    "{} AND CHAIN can only be used in transaction blocks", command.tag);
    }
    notify(Condition::no_active_sql_transaction, "there is no transaction in progress");
  }
  if (command.kind == Command::Kind::commit) {
    transaction_.commit();
  } else {
    transaction_.rollback();
  }
  cursors_closed_ = true;
  if (command.chains) transaction_.begin();
  return {};
}

void Session::end_request() {
  if (status() != TransactionStatus::idle) return;
  transaction_.commit();
  cursors_closed_ = true;
}

void Session::fail() {
  transaction_.fail();
  if (status() == TransactionStatus::idle) cursors_closed_ = true;
}

Outcome<void> Session::check_usable() const {
  if (status() != TransactionStatus::failed) return {};
  return refuse(Condition::in_failed_sql_transaction,
                "current transaction is aborted, commands ignored until end of transaction block");
}

int32_t Session::next_process_id() {
  static std::atomic<uint32_t> sessions_opened;
  return static_cast<int32_t>(sessions_opened++ % INT32_MAX) + 1;
}

Outcome<Runner*> Session::spare_runner() {
  if (!spare_runner_) {
    WEIR_TRY(
        catching([&] { spare_runner_ = std::make_unique<Runner>(instance_, caller_, cancel_); }));
  }
  WEIR_TRY(spare_runner_->apply(settings(), process_id_));
  return spare_runner_.get();
}

void Session::notify(Condition condition, std::string message) {
  if (settings().shows(condition)) notices_.push_back({condition, std::move(message)});
}

}  // namespace weir::sql
