#pragma once

#include <memory>

#include "rows/datum.hpp"
#include "rows/type.hpp"

namespace duckdb {
class ClientContext;
class Expression;
}  // namespace duckdb

namespace weir::rows {

/// Computes one value from cells whose addresses it was given. It belongs to one thread at a time,
/// and must not be entered again while it runs. Failures are raised.
class Expression {
 public:
  virtual ~Expression() = default;

  /// Valid until the next call, or until a cell that it reads changes.
  virtual const Datum& evaluate() = 0;
  /// For a result that is to be assigned to `cell`: changes that in place if it can, and says so.
  [[nodiscard]] virtual bool try_updating(Datum& /*cell*/) { return false; }
  [[nodiscard]] bool holds() { return evaluate().is_true(); }
};
using ExpressionPointer = std::unique_ptr<Expression>;

/// Supplies what is not a function of its arguments alone: columns, variables, subqueries, `now()`,
/// sequences and users' functions.
class Linker {
 public:
  virtual ~Linker() = default;

  /// It is asked about each node before its children, and gives null for an ordinary one.
  virtual ExpressionPointer link(const duckdb::Expression& bound) = 0;
};

/// The common operators run natively, and all else in DuckDB's expression executor. Both give the
/// same values and errors. `context` must outlive the result, and `bound` and `linker` need not.
[[nodiscard]] ExpressionPointer compile(duckdb::ClientContext& context,
                                        const duckdb::Expression& bound, Linker& linker);

[[nodiscard]] ExpressionPointer read_cell(const Datum* cell);
[[nodiscard]] ExpressionPointer constant(Datum value);

/// Which conversions there are: those of INSERT and UPDATE, or PL/pgSQL's, which also go by text.
enum class Assignment { column, variable };

/// Converts as PostgreSQL does on assignment: it rounds numerics, refuses text that is too long,
/// and normalises jsonb. Text is read as a literal would be if `is_literal`. It raises
/// `datatype_mismatch` at once if there is no such conversion.
[[nodiscard]] ExpressionPointer assign(duckdb::ClientContext& context, ExpressionPointer value,
                                       const Type& from, const Type& to, Assignment kind,
                                       bool is_literal = false);

/// As PostgreSQL prints a value that is not NULL, in a message.
[[nodiscard]] std::string to_text(duckdb::ClientContext& context, const Datum& value,
                                  const Type& type);

}  // namespace weir::rows
