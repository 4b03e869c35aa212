#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rows/expression.hpp"
#include "tables/definitions.hpp"

/// The row executor. A statement is bound once by DuckDB, and lowered to index look-ups and
/// expressions over cells. What is compiled belongs to one machine, must not be entered again while
/// it runs, and holds only while `Machine::generation` stays the same. Failures are raised.
namespace weir::row_plans {

/// A value that a statement reads each time it runs. The cell outlives the statement.
struct Variable : rows::Field {
  const rows::Datum* cell = nullptr;
};

/// Rows that a statement can read under a name, as a trigger's transition table.
struct RowTable {
  /// Any that have no name come last, and are hidden.
  std::vector<rows::Field> columns;
  /// Whole rows, one after another. It outlives the statement.
  const rows::RowView* rows = nullptr;
};

/// What the names in a statement can mean, besides the catalog's. Each call gives nothing if the
/// scope has no such name. Names come as written, without quotes, and match in any case.
class Scope {
 public:
  virtual ~Scope() = default;

  /// As in `x`, `label.x` and `NEW.x`. It raises if it has the record but not the field.
  [[nodiscard]] virtual std::optional<Variable> variable(std::span<const std::string> /*name*/) {
    return {};
  }
  /// The fields of a record, for `NEW.*` and for `NEW` as a value.
  [[nodiscard]] virtual std::optional<std::vector<Variable>> record(
      std::span<const std::string> /*name*/) {
    return {};
  }
  /// A cell that is true while the record, taken as a value, is NULL. Null if it never is.
  [[nodiscard]] virtual const rows::Datum* record_is_absent(std::span<const std::string> /*name*/) {
    return nullptr;
  }
  /// `$1` is 0.
  [[nodiscard]] virtual std::optional<Variable> parameter(size_t /*index*/) { return {}; }
  [[nodiscard]] virtual const RowTable* table(const std::string& /*name*/) { return nullptr; }

  /// What a name means if it is both a variable and a column.
  enum class Conflict { error, use_variable, use_column };
  Conflict conflict = Conflict::error;
  /// Null for the session's.
  const std::vector<std::string>* search_path = nullptr;
  /// See `sql_streams::Statement::pinned`.
  const tables::View* pinned = nullptr;
};

/// What a statement itself may touch, leaving out what its routines and triggers do.
struct Footprint {
  struct Access {
    tables::RelationId relation;
    /// None for a read.
    tables::Operations writes = 0;
    /// For a partitioned table: the variables that its key's columns must equal. Empty if the
    /// statement may touch several partitions.
    std::vector<const rows::Datum*> partition_key;
    /// Within the routine's body, or 0.
    size_t line = 0;
    /// It is a read that only enforces a foreign key.
    bool is_check = false;
    /// If it finds one row by a unique index: that, and the variables that its parts must equal.
    size_t index = 0;
    std::vector<const rows::Datum*> index_key;
  };
  struct Call {
    tables::RoutineHandle routine;
    /// For each input, the variable that is passed as it is, or null.
    std::vector<const rows::Datum*> arguments;
    size_t line = 0;
  };

  /// With a `line`, what it adds is put down to that.
  void add(const Footprint& more, std::optional<size_t> line = std::nullopt) {
    for (const Access& access : more.accesses)
      accesses.emplace_back(access).line = line.value_or(access.line);
    for (const Call& call : more.calls) calls.emplace_back(call).line = line.value_or(call.line);
    is_open_ended |= more.is_open_ended;
  }

  std::vector<Access> accesses;
  std::vector<Call> calls;
  /// It has an EXECUTE, which may touch anything.
  bool is_open_ended = false;
};

/// Takes a row, which is valid during the call, and says whether more are wanted.
using RowSink = std::function<bool(rows::RowView)>;

class Statement {
 public:
  virtual ~Statement() = default;

  /// Gives the number of rows that it sent, or for a write, changed. A write runs to its end
  /// whatever the sink says. The sink must not write to tables unless it then stops the statement.
  /// After a failure, the caller undoes the transaction to an earlier mark.
  virtual uint64_t run(const RowSink& sink) = 0;

  /// Empty for a write without RETURNING.
  std::vector<rows::Field> columns;
  /// For each column, whether it is a string literal or NULL, which takes any type.
  std::vector<bool> is_literal;
  /// `SELECT`, `INSERT`, `UPDATE`, `DELETE` or `TRUNCATE TABLE`.
  std::string_view command = "SELECT";
  Footprint footprint;
  /// Whether it was lowered, with each table read by a search of an index, so that it is likely to
  /// be quicker here than in DuckDB.
  bool is_selective = false;
  /// For EXPLAIN: a line for each step, indented under the step that it feeds.
  std::string plan;
};
using StatementPointer = std::unique_ptr<Statement>;

/// An expression, with what is known of it.
struct Formula {
  rows::ExpressionPointer value;
  rows::Type type;
  bool is_literal = false;
  /// Set if it is just a variable.
  const rows::Datum* cell = nullptr;
  Footprint footprint;
};

}  // namespace weir::row_plans
