#include "sql/cursor.hpp"

#include <algorithm>

#include "sql/query_cursor.hpp"

namespace weir::sql {
namespace {

constexpr size_t max_result_columns = 32'767;

Outcome<void> check_width(const std::vector<Column>& columns) {
  if (columns.size() <= max_result_columns) return {};
  return refuse(Condition::program_limit_exceeded, "a result can have at most {} columns",
                max_result_columns);
}

/// Whether an argument may have swayed a type, as NULL does, so that the rows can be converted to
/// the types that were promised.
bool may_be_swayed(const std::vector<Column>& planned, const std::vector<Column>& promised) {
  return std::ranges::equal(planned, promised, [](const Column& has, const Column& was) {
    // DuckDB types a NULL as an integer, and anything converts to text without loss.
    return has.name == was.name &&
           (has.type == was.type || has.type == Type::int4 || was.type == Type::text);
  });
}

class DeferredCursor final : public Cursor {
 public:
  DeferredCursor(std::vector<Column> columns, std::move_only_function<Outcome<Completion>()> work)
      : Cursor(std::move(columns)), work_(std::move(work)) {}

  [[nodiscard]] std::string tag(size_t /*rows*/) const override { return completion_.tag; }

 private:
  Outcome<const Rows*> next(size_t max_rows) override {
    if (work_) {
      WEIR_LET(completion, std::exchange(work_, nullptr)());
      completion_ = std::move(completion);
    }
    return completion_.rows ? completion_.rows->fetch(max_rows) : nullptr;
  }

  std::move_only_function<Outcome<Completion>()> work_;
  Completion completion_;
};

}  // namespace

std::unique_ptr<Cursor> defer(std::vector<Column> columns,
                              std::move_only_function<Outcome<Completion>()> work) {
  return std::make_unique<DeferredCursor>(std::move(columns), std::move(work));
}

QueryCursor::QueryCursor(Workspace& workspace, StatementHandle statement, Workspace::Loan runner,
                         std::vector<Column> columns)
    : Cursor(std::move(columns)),
      workspace_(workspace),
      statement_(std::move(statement)),
      runner_(std::move(runner)) {}

Outcome<std::unique_ptr<QueryCursor>> QueryCursor::open(
    Workspace& workspace, const StatementHandle& statement, const Query& query,
    std::span<const Argument> arguments, std::optional<std::vector<Column>>& promised,
    std::shared_ptr<Relation> source) {
  // A flush for each row that an INSERT returns would give each a batch of its own.
  const bool reads_streams = !source || std::get<Insert>(statement->body).returning_has_subquery;
  WEIR_LET(runner, reads_streams ? workspace.borrow_reader() : workspace.borrow());
  runner->substitute(source);
  WEIR_LET(planned,
           statement->located(runner->start(query, statement->parameter_types, arguments)));
  WEIR_TRY(check_width(planned));
  if (!promised) promised = planned;
  if (planned != *promised &&
      (arguments.empty() || !may_be_swayed(planned, *promised) ||
       describe(workspace, *statement, query, source).value_or(planned) != *promised)) {
    return std::unexpected(changed_result());
  }
  return std::unique_ptr<QueryCursor>(
      new QueryCursor(workspace, statement, std::move(runner), *promised));
}

Outcome<std::vector<Column>> QueryCursor::describe(Workspace& workspace,
                                                   const PreparedStatement& statement,
                                                   const Query& query,
                                                   std::shared_ptr<Relation> source) {
  WEIR_LET(runner, workspace.borrow_reader());
  runner->substitute(std::move(source));
  WEIR_LET(columns, statement.located(runner->describe(query, statement.parameter_types)));
  WEIR_TRY(check_width(columns));
  return std::move(columns);
}

Outcome<void> QueryCursor::hold() {
  return runner_ ? statement_->located(runner_->hold_rest()) : Outcome<void>();
}

Outcome<const Rows*> QueryCursor::next(size_t max_rows) {
  if (!runner_) return nullptr;
  const Outcome<const Rows*> rows = runner_->fetch(columns(), max_rows);
  if (rows && *rows != nullptr) {
    workspace_.activity().count_rows((*rows)->count);
    return *rows;
  }
  finish_with_notices(workspace_, *runner_);
  runner_.reset();
  if (!rows) return std::unexpected(statement_->locate(rows.error()));
  return nullptr;
}

Failure changed_result() {
  return {.condition = Condition::feature_not_supported,
          .message = "cached plan must not change result type",
          .hint = "Prepare the statement again.",
          .routine = "RevalidateCachedQuery"};
}

void finish_with_notices(Workspace& workspace, Runner& runner) {
  runner.finish();
  for (std::string& notice : runner.take_notices()) {
    workspace.notify(Condition::successful_completion, std::move(notice));
  }
}

}  // namespace weir::sql
