#pragma once

#include "reactions/processor.hpp"
#include "sql/kept_rows.hpp"
#include "sql/parameter_cells.hpp"
#include "sql/prepared_statement.hpp"
#include "sql/table_transaction.hpp"

namespace weir::sql {

/// What a client's statement keeps between its runs on the row executor. Failures are raised.
class RowPlan {
 public:
  struct Compiled {
    /// Otherwise it is a query that DuckDB runs faster.
    [[nodiscard]] bool suits_rows() const {
      return manner >= TableTransaction::Manner::writes || statement->is_selective;
    }

    std::vector<duckdb::LogicalType> parameter_types;
    row_plans::StatementPointer statement;
    std::vector<Column> columns;
    TableTransaction::Manner manner = TableTransaction::Manner::writes;
  };

  /// The statement, which owns the plan, has a query or a change.
  RowPlan(const PreparedStatement& statement, workflows::Service& workflows)
      : statement_(statement), workflows_(workflows), parameters_(statement.parameter_types) {}

  /// Compiles if need be, and sets the parameters unless `arguments` is empty. The result is valid
  /// until the next call.
  Compiled& prepare(reactions::Processor& processor, std::span<const Argument> arguments);

  /// Null while a cursor has them.
  std::unique_ptr<KeptRows> spare_rows;

 private:
  [[nodiscard]] Compiled compile(reactions::Processor& processor);

  const PreparedStatement& statement_;
  workflows::Service& workflows_;
  ParameterCells parameters_;
  std::optional<uint64_t> generation_;
  /// One for each set of parameter types.
  std::vector<Compiled> variants_;
};

}  // namespace weir::sql
