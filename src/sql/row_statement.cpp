#include "sql/row_statement.hpp"

#include <fmt/format.h>

#include <duckdb/parser/sql_statement.hpp>

#include "dialect/duckdb_errors.hpp"
#include "row_writes/compile.hpp"
#include "sql/catching_up.hpp"
#include "sql/mentions.hpp"
#include "sql/query_cursor.hpp"
#include "sql/row_plan.hpp"
#include "sql_streams/table_names.hpp"

namespace weir::sql {
namespace {

/// A query that gives more is left to DuckDB, which streams its rows.
constexpr size_t max_rows_by_key = 4096;

const std::string& text_of(const PreparedStatement& statement) {
  const auto* query = std::get_if<Query>(&statement.body);
  return query != nullptr ? query->text : statement.change.value().text;
}

RowPlan& plan_of(Workspace& workspace, PreparedStatement& statement) {
  if (!statement.row_plan) {
    statement.row_plan =
        std::make_shared<RowPlan>(statement, *workspace.engine().services().workflows);
  }
  return *statement.row_plan;
}

/// The precision of a numeric may follow that of an argument.
void check_promise(PreparedStatement& statement, const std::vector<Column>& planned) {
  if (!statement.columns && planned.empty()) return;
  if (!statement.columns) statement.columns = planned;
  const auto is_alike = [](const Column& has, const Column& was) {
    return has.type == was.type && has.name == was.name;
  };
  if (!std::ranges::equal(planned, *statement.columns, is_alike)) raise(changed_result());
}

class RowCursor final : public Cursor {
 public:
  RowCursor(Workspace& workspace, StatementHandle statement, std::vector<Argument> arguments,
            TableTransaction::Manner manner)
      : Cursor(statement->columns.value_or(std::vector<Column>())),
        workspace_(workspace),
        statement_(std::move(statement)),
        arguments_(std::move(arguments)),
        manner_(manner) {}

  ~RowCursor() override {
    if (rows_ && rows_->is_small()) plan_.spare_rows = std::move(rows_);
  }

  [[nodiscard]] std::string tag(size_t rows) const override {
    if (command_ == "SELECT") return fmt::format("SELECT {}", rows);
    if (command_ == "INSERT") return fmt::format("INSERT 0 {}", count_);
    if (command_ == "UPDATE" || command_ == "DELETE") return fmt::format("{} {}", command_, count_);
    return std::string(command_);
  }

 private:
  Outcome<const Rows*> next(size_t max_rows) override {
    if (!std::exchange(has_run_, true)) WEIR_TRY(statement_->located(run()));
    if (in_duckdb_) return in_duckdb_->fetch(max_rows);
    if (!rows_) return nullptr;
    return catching([&] { return rows_->fetch(*context_, columns(), max_rows, is_utc_); });
  }

  Outcome<void> run() {
    WEIR_TRY(workspace_.check_usable());
    const std::string& text = text_of(*statement_);
    const bool only_reads = manner_ < TableTransaction::Manner::writes;
    WEIR_TRY(catch_up(workspace_, text,
                      manner_ == TableTransaction::Manner::reads_by_key ? Purpose::read_by_key
                      : only_reads                                      ? Purpose::read
                                                                        : Purpose::write));
    if (has_rows()) {
      rows_ = plan_.spare_rows ? std::move(plan_.spare_rows)
                               : std::make_unique<KeptRows>(workspace_.engine());
    }
    const bool may_give_way = manner_ == TableTransaction::Manner::reads_by_key;
    const row_plans::RowSink keep = [this, may_give_way](rows::RowView row) {
      if (rows_) rows_->add(row);
      return !may_give_way || rows_->count() <= max_rows_by_key;
    };
    WEIR_TRY(workspace_.tables().run(manner_, text, [&](reactions::Processor& processor) {
      const RowPlan::Compiled& compiled = plan_.prepare(processor, arguments_);
      check_promise(*statement_, compiled.columns);
      if (has_rows() == compiled.columns.empty()) raise(changed_result());
      if (rows_) rows_->start(compiled.statement->columns);
      context_ = &processor.machine().context();
      command_ = compiled.statement->command;
      count_ = compiled.statement->run(keep);
    }));
    if (may_give_way && count_ > max_rows_by_key) return give_way();
    is_utc_ = statement_->routing.is_utc;
    workspace_.activity().count_rows(count_);
    return {};
  }

  Outcome<void> give_way() {
    rows_.reset();
    WEIR_LET(cursor, QueryCursor::open(workspace_, statement_, std::get<Query>(statement_->body),
                                       arguments_, statement_->columns));
    in_duckdb_ = std::move(cursor);
    return {};
  }

  Workspace& workspace_;
  const StatementHandle statement_;
  RowPlan& plan_ = *statement_->row_plan;
  const std::vector<Argument> arguments_;
  const TableTransaction::Manner manner_;
  bool has_run_ = false;
  std::string_view command_;
  uint64_t count_ = 0;
  duckdb::ClientContext* context_ = nullptr;
  bool is_utc_ = true;
  std::unique_ptr<KeptRows> rows_;
  std::unique_ptr<Cursor> in_duckdb_;
};

bool names_rows(Workspace& workspace, const PreparedStatement& statement,
                const tables::Definitions& definitions) {
  if (const auto* query = std::get_if<Query>(&statement.body)) {
    if (definitions.tables.empty() && definitions.routines.empty()) return false;
    if (query->tree->type != duckdb::StatementType::SELECT_STATEMENT) return false;
    const Mentions mentions(query->text);
    return mentions.has_table(definitions) || mentions.has_routine(definitions);
  }
  const Change& change = statement.change.value();
  if (!change.may_be_for_stream) return true;
  // On any stream, a DELETE is an erasure.
  return change.destination && is_table(workspace, *change.destination, !is_delete(change.text));
}

}  // namespace

bool is_table(Workspace& workspace, const TableName& name, bool or_watched) {
  const tables::DefinitionsHandle definitions = workspace.tables().definitions();
  if (definitions->tables.empty() && definitions->triggers.empty()) return false;
  const sql_streams::TableNames names(workspace.engine().streams(), workspace.caller());
  for (const std::string& written :
       name.schema.empty() ? workspace.settings().search_path() : std::vector{name.schema}) {
    if (definitions->find_table(written, name.name)) return true;
    const std::string schema = names.find_schema(written).value_or(written);
    if (const auto found = names.find_table(schema, name.name)) {
      return or_watched && definitions->is_watched(found->stream->id);
    }
  }
  return false;
}

bool is_for_rows(Workspace& workspace, PreparedStatement& statement) {
  if (!statement.change && !std::holds_alternative<Query>(statement.body)) return false;
  PreparedStatement::Routing& routing = statement.routing;
  tables::DefinitionsHandle definitions = workspace.tables().definitions();
  if (routing.definitions != definitions || routing.settings != workspace.settings()) {
    const bool is_on_rows = names_rows(workspace, statement, *definitions);
    routing = {std::move(definitions), workspace.settings(), is_on_rows,
               is_on_rows && workspace.settings().time_zone() == "UTC"};
  }
  return routing.is_on_rows;
}

Outcome<bool> route(Workspace& workspace, PreparedStatement& statement) {
  if (is_for_rows(workspace, statement)) return true;
  WEIR_TRY(statement.located(statement.read_for_stream()));
  return false;
}

Outcome<std::vector<Type>> infer_change_parameters(Workspace& workspace,
                                                   const PreparedStatement& statement,
                                                   std::vector<std::optional<Type>> declared) {
  const Change& change = statement.change.value();
  std::string text;
  WEIR_TRY(
      statement.located(workspace.tables().bind(change.text, [&](reactions::Processor& processor) {
        processor.refresh();
        if (change.kind == Change::Kind::write) {
          text = row_writes::query_of_parameters(processor.machine(), change.text, declared);
        } else if (change.kind == Change::Kind::routine) {
          std::vector<std::optional<rows::Type>> known;
          known.reserve(declared.size());
          for (const std::optional<Type>& type : declared) {
            known.push_back(
                type.transform([](Type one) { return rows::Type::of(sample_value(one).type()); }));
          }
          known = processor.routines().parameter_types(change.text, known);
          for (size_t index = 0; index < std::min(known.size(), declared.size()); ++index) {
            if (known[index] && !declared[index])
              declared[index] = client_type(known[index]->logical);
          }
        } else {
          std::ranges::replace(declared, std::optional<Type>(), Type::int8);
        }
      })));
  if (text.empty()) {
    std::vector<Type> types(declared.size());
    std::ranges::transform(declared, types.begin(),
                           [](auto type) { return type.value_or(Type::text); });
    return types;
  }
  WEIR_LET(runner, workspace.borrow_reader());
  return Query::parse(std::move(text))
      .and_then([&](const Query& query) { return runner->infer_parameters(query, declared); })
      .transform_error([](Failure failure) {
        failure.position = 0;
        return failure;
      });
}

Outcome<std::vector<Column>> describe_change(Workspace& workspace, PreparedStatement& statement) {
  std::vector<Column> columns;
  WEIR_TRY(statement.located(
      workspace.tables().bind(text_of(statement), [&](reactions::Processor& processor) {
        columns = plan_of(workspace, statement).prepare(processor, {}).columns;
      })));
  return columns;
}

bool runs_on_rows(Workspace& workspace, PreparedStatement& statement,
                  std::span<const Argument> arguments) {
  bool suits_rows = false;
  const Outcome<void> bound = workspace.tables().bind({}, [&](reactions::Processor& processor) {
    suits_rows = plan_of(workspace, statement).prepare(processor, arguments).suits_rows();
  });
  return bound && suits_rows;
}

Outcome<std::unique_ptr<Cursor>> start_on_rows(Workspace& workspace,
                                               const StatementHandle& statement,
                                               std::vector<Argument>& arguments) {
  const bool is_query = !statement->change;
  std::optional<TableTransaction::Manner> manner;
  const Outcome<void> bound =
      workspace.tables().bind(text_of(*statement), [&](reactions::Processor& processor) {
        const RowPlan::Compiled& compiled =
            plan_of(workspace, *statement).prepare(processor, arguments);
        if (!compiled.suits_rows()) return;
        check_promise(*statement, compiled.columns);
        manner = compiled.manner;
      });
  if (manner) {
    return std::make_unique<RowCursor>(workspace, statement, std::move(arguments), *manner);
  }
  // DuckDB binds a query in its own way, and says so if that fails too.
  if (!is_query) return std::unexpected(statement->locate(bound.error()));
  return nullptr;
}

Outcome<std::unique_ptr<Cursor>> explain_on_rows(Workspace& workspace,
                                                 const PreparedStatement& statement) {
  PreparedStatement& explained = *statement.explained;
  if (!statement.explains_rows && !is_for_rows(workspace, explained)) return nullptr;
  if (explained.change && !is_for_rows(workspace, explained)) {
    return refuse(Condition::feature_not_supported, "EXPLAIN takes a query, or a write to a table");
  }
  std::optional<std::string> plan;
  Outcome<void> bound = workspace.tables().bind({}, [&](reactions::Processor& processor) {
    const RowPlan::Compiled& compiled = plan_of(workspace, explained).prepare(processor, {});
    if (statement.explains_rows || compiled.suits_rows()) plan = compiled.statement->plan;
  });
  if (!bound && statement.explains_rows) {
    bound.error().position = 0;
    return std::unexpected(std::move(bound).error());
  }
  if (!plan) return nullptr;
  WEIR_LET(query, query_of_plan(*plan));
  const auto lines = std::make_shared<PreparedStatement>(std::move(query));
  return QueryCursor::open(workspace, lines, std::get<Query>(lines->body), {}, lines->columns);
}

}  // namespace weir::sql
