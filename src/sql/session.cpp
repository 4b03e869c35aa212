#include "sql/session.hpp"

#include <algorithm>

#include "sql/catching_up.hpp"
#include "sql/copy_table.hpp"
#include "sql/delete.hpp"
#include "sql/insert.hpp"
#include "sql/row_statement.hpp"
#include "sql/view_requests.hpp"

namespace weir::sql {

Session::Session(Engine& engine, Instance& instance, const Caller& caller, const Settings& settings)
    : defaults_(settings), workspace_(engine, instance, caller, settings) {}

Session::~Session() = default;

Outcome<std::unique_ptr<Session>> Session::open(Engine& engine, const Caller& caller,
                                                const Settings& settings) {
  WEIR_LET(instance, engine.instance(caller.tenant));
  std::unique_ptr<Session> session(new Session(engine, *instance, caller, settings));
  // This tries the time zone.
  WEIR_TRY(session->workspace_.borrow());
  session->workspace_.rollback();
  return session;
}

Outcome<std::vector<StatementHandle>> Session::read(std::string_view text) {
  return parse_statements(workspace_.engine(), text, [this](PreparedStatement& statement) {
    return is_for_rows(workspace_, statement);
  });
}

Outcome<std::vector<StatementHandle>> Session::parse(std::string_view text) {
  if (StatementHandle known = recent_.find_like(text)) return std::vector{std::move(known)};
  WEIR_LET(statements, read(text));
  for (const StatementHandle& statement : statements) {
    if (const size_t count = statement->parameter_count(); count > 0) {
      return refuse(Condition::undefined_parameter, "there is no parameter ${}", count);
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
  WEIR_LET(statement, name.empty() ? recent_.prepare(text, std::move(declared))
                                   : read_one(text, std::move(declared)));
  // The unnamed statement is bound as it runs, which follows at once.
  if (!name.empty()) WEIR_TRY(describe(*statement));
  prepared_.emplace(name, statement);
  return statement;
}

Outcome<StatementHandle> Session::read_one(std::string_view text,
                                           std::vector<std::optional<Type>> declared) {
  Engine& engine = workspace_.engine();
  WEIR_LET(statements, read(text));
  if (statements.size() > 1) {
    return refuse(Condition::syntax_error,
                  "cannot insert multiple commands into a prepared statement");
  }
  StatementHandle statement =
      statements.empty() ? std::make_shared<PreparedStatement>() : statements[0];
  resume(*statement);
  if (!statements.empty() && !std::holds_alternative<Command>(statement->body)) {
    WEIR_TRY(check_usable());
  }
  declared.resize(std::max(declared.size(), statement->parameter_count()));
  WEIR_LET(memory, engine.hold(statement->memory.of_clients.bytes() + sizeof(PreparedStatement) +
                               declared.size() * (sizeof(Type) + sizeof(uint32_t))));
  statement->memory = std::move(memory);
  WEIR_TRY(infer_parameters(*statement, std::move(declared)));
  return statement;
}

Outcome<void> Session::infer_parameters(PreparedStatement& statement,
                                        std::vector<std::optional<Type>> declared) {
  const auto* declare = std::get_if<Declare>(&statement.body);
  const Query* query = declare != nullptr ? &declare->query : std::get_if<Query>(&statement.body);
  const bool is_open = std::ranges::contains(declared, std::optional<Type>());
  if (is_open && query != nullptr) {
    WEIR_LET(runner, workspace_.borrow_reader());
    WEIR_LET(types, statement.located(runner->infer_parameters(*query, std::move(declared))));
    statement.parameter_types = std::move(types);
  } else if (is_open && statement.change && statement.routing.is_on_rows) {
    WEIR_LET(types, infer_change_parameters(workspace_, statement, std::move(declared)));
    statement.parameter_types = std::move(types);
  } else if (is_open && std::holds_alternative<Insert>(statement.body)) {
    WEIR_LET(types, infer_insert_parameters(workspace_, statement, std::move(declared)));
    statement.parameter_types = std::move(types);
  } else if (is_open && std::holds_alternative<Delete>(statement.body)) {
    WEIR_LET(types, infer_delete_parameters(workspace_, statement, std::move(declared)));
    statement.parameter_types = std::move(types);
  } else {
    for (const auto& type : declared)
      statement.parameter_types.push_back(type.value_or(Type::text));
  }
  return {};
}

Outcome<StatementHandle> Session::find_prepared(const std::string& name) const {
  if (const auto found = prepared_.find(name); found != prepared_.end()) return found->second;
  return refuse(Condition::invalid_sql_statement_name, R"(prepared statement "{}" does not exist)",
                name);
}

Outcome<void> Session::describe(PreparedStatement& statement) {
  const auto keep = [&](std::vector<Column> columns) {
    statement.columns = columns.empty() ? std::nullopt : std::optional(std::move(columns));
  };
  if (const auto* fetch = std::get_if<Fetch>(&statement.body)) {
    // Its cursor may be declared later.
    const Started started = cursors_.start(*fetch);
    keep(started ? (*started)->columns() : std::vector<Column>());
  } else if (const auto* request = std::get_if<ViewRequest>(&statement.body)) {
    return describe_view_request(workspace_, *request).transform(keep);
  } else if (const auto* execute = std::get_if<Execute>(&statement.body)) {
    WEIR_LET(prepared, find_prepared(execute->name));
    statement.columns = prepared->columns;
  } else if (const auto* query = std::get_if<Query>(&statement.body)) {
    WEIR_TRY(check_usable());
    if (!statement.columns)
      return QueryCursor::describe(workspace_, statement, *query).transform(keep);
  } else if (statement.change) {
    WEIR_TRY(check_usable());
    WEIR_LET(is_on_rows, route(workspace_, statement));
    if (statement.columns) return {};
    if (is_on_rows) return describe_change(workspace_, statement).transform(keep);
    if (std::holds_alternative<Insert>(statement.body)) {
      return describe_insert(workspace_, statement).transform(keep);
    }
  }
  return {};
}

Session::Started Session::start(const StatementHandle& statement, std::vector<Argument> arguments) {
  resume(*statement);
  if (!statement->literals.empty()) arguments = statement->literals;
  const auto& body = statement->body;
  if (const auto* command = std::get_if<Command>(&body)) {
    return defer({}, [this, statement, command] { return run(*command); });
  }
  if (std::holds_alternative<std::monostate>(body)) return defer({}, [] { return Completion(); });
  WEIR_TRY(check_usable());
  if (std::holds_alternative<Query>(body)) return start_query(statement, std::move(arguments));
  if (statement->change) return start_change(statement, std::move(arguments));
  if (const auto* definition = std::get_if<TableDefinition>(&body)) {
    return defer({}, [this, statement, definition]() -> Outcome<Completion> {
      WEIR_TRY(check_usable());
      catch_up_briefly(workspace_);
      WEIR_LET(tag, statement->located(workspace_.tables().define(**definition)));
      return Completion{std::move(tag)};
    });
  }
  if (const auto* request = std::get_if<ViewRequest>(&body))
    return start_view_request(workspace_, *request);
  if (const auto* fetch = std::get_if<Fetch>(&body)) return cursors_.start(*fetch);
  if (const auto* execute = std::get_if<Execute>(&body)) return start_execute(*execute);
  if (const auto* prepare = std::get_if<Prepare>(&body)) {
    return start_action("PREPARE", [this, statement, prepare] { return run_prepare(*prepare); });
  }
  if (const auto* declare = std::get_if<Declare>(&body)) {
    return start_action("DECLARE CURSOR", [=, this, arguments = std::move(arguments)] {
      return catch_up(workspace_, declare->query.text, Purpose::read).and_then([&] {
        return cursors_.declare(statement, arguments);
      });
    });
  }
  return refuse(Condition::feature_not_supported, "COPY needs a client of the Postgres protocol");
}

Session::Started Session::start_query(const StatementHandle& statement,
                                      std::vector<Argument> arguments) {
  Started on_rows = nullptr;
  if (statement->explained) {
    on_rows = explain_on_rows(workspace_, *statement);
  } else if (is_for_rows(workspace_, *statement)) {
    on_rows = start_on_rows(workspace_, statement, arguments);
  }
  if (!on_rows || *on_rows) return on_rows;
  const auto& query = std::get<Query>(statement->body);
  WEIR_TRY(catch_up(workspace_, query.text, Purpose::read));
  return QueryCursor::open(workspace_, statement, query, arguments, statement->columns);
}

Session::Started Session::start_change(const StatementHandle& statement,
                                       std::vector<Argument> arguments) {
  WEIR_LET(is_on_rows, route(workspace_, *statement));
  if (is_on_rows) return start_on_rows(workspace_, statement, arguments);
  const auto* insert = std::get_if<Insert>(&statement->body);
  if (insert == nullptr || insert->query || insert->subqueries || !insert->expressions.empty() ||
      insert->returning_has_subquery) {
    WEIR_TRY(catch_up(workspace_, statement->change.value().text, Purpose::read));
  }
  if (insert != nullptr) return start_insert(statement, std::move(arguments));
  return defer({}, [this, statement, arguments = std::move(arguments)] {
    return check_usable().and_then([&] { return run_delete(workspace_, *statement, arguments); });
  });
}

Session::Started Session::start_insert(const StatementHandle& insert,
                                       std::vector<Argument> arguments) {
  if (std::get<Insert>(insert->body).returning) WEIR_TRY(describe(*insert));
  return defer(insert->columns.value_or(std::vector<Column>()), [this, insert,
                                                                 arguments = std::move(arguments)] {
    auto done = check_usable().and_then([&] { return run_insert(workspace_, insert, arguments); });
    // Some of its rows may be among the writes, which nothing must commit.
    if (!done) fail();
    return done;
  });
}

Session::Started Session::start_action(std::string_view tag,
                                       std::move_only_function<Outcome<void>()> work) {
  return defer({}, [this, tag, work = std::move(work)]() mutable -> Outcome<Completion> {
    WEIR_TRY(check_usable());
    WEIR_TRY(work());
    return Completion{std::string(tag)};
  });
}

void Session::resume(const PreparedStatement& statement) {
  workspace_.activity().begin(statement.text, settings());
}

Session::Started Session::copy_out(const StatementHandle& copy) {
  resume(*copy);
  WEIR_TRY(check_usable());
  std::optional<std::vector<Column>> columns;
  const auto& body = std::get<Copy>(copy->body);
  if (body.request)
    return start_view_request(workspace_, *body.request,
                              body.options.format == CopyOptions::Format::json);
  const Query& query = body.query.value();
  WEIR_TRY(catch_up(workspace_, query.text, Purpose::read));
  return QueryCursor::open(workspace_, copy, query, {}, columns);
}

Outcome<size_t> Session::copy_in(const StatementHandle& copy, CopySource& source) {
  resume(*copy);
  WEIR_TRY(check_usable());
  const auto& body = std::get<Copy>(copy->body);
  Outcome<size_t> count = copies_rows(workspace_, body) ? copy_rows_in(workspace_, body, source)
                                                        : sql::copy_in(workspace_, body, source);
  if (!count) fail();
  return count;
}

Outcome<void> Session::end_request() {
  Outcome<void> outcome = status() == TransactionStatus::idle ? commit() : Outcome<void>();
  workspace_.activity().rest(status(), settings());
  return outcome;
}

void Session::fail() {
  status() == TransactionStatus::idle ? rollback() : workspace_.transaction().fail();
}

}  // namespace weir::sql
