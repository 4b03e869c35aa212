#pragma once

#include "sql/cursor.hpp"
#include "sql/prepared_statement.hpp"
#include "sql/workspace.hpp"

namespace weir::sql {

/// The rows of a query that DuckDB runs.
class QueryCursor final : public Cursor {
 public:
  /// Plans `query`, a part of `statement`, at a new cut. The rows have the `promised` columns, or
  /// set them. `source` stands in for the query's table.
  [[nodiscard]] static Outcome<std::unique_ptr<QueryCursor>> open(
      Workspace& workspace, const StatementHandle& statement, const Query& query,
      std::span<const Argument> arguments, std::optional<std::vector<Column>>& promised,
      std::shared_ptr<Relation> source = nullptr);

  /// The columns that `open` would give, if the statement's parameters have their types.
  [[nodiscard]] static Outcome<std::vector<Column>> describe(
      Workspace& workspace, const PreparedStatement& statement, const Query& query,
      std::shared_ptr<Relation> source = nullptr);

  /// Runs the query to its end and keeps the rows that are left, so that they outlast its
  /// transaction.
  [[nodiscard]] Outcome<void> hold();

  [[nodiscard]] std::string tag(size_t rows) const override {
    return "SELECT " + std::to_string(rows);
  }

 private:
  QueryCursor(Workspace& workspace, StatementHandle statement, Workspace::Loan runner,
              std::vector<Column> columns);

  Outcome<const Rows*> next(size_t max_rows) override;

  Workspace& workspace_;
  StatementHandle statement_;
  /// Null once the result has ended.
  Workspace::Loan runner_;
};

/// For a statement whose columns are no longer those that the client was told of.
[[nodiscard]] Failure changed_result();

/// Ends the runner's query, and passes on what it has to tell the client.
void finish_with_notices(Workspace& workspace, Runner& runner);

}  // namespace weir::sql
