#pragma once

#include <duckdb/common/types/value.hpp>
#include <duckdb/main/client_context_state.hpp>

#include "dialect/tree_walker.hpp"
#include "row_plans/statement.hpp"

namespace duckdb {
class Expression;
class LogicalGet;
}  // namespace duckdb

/// What a statement reads from its scope. DuckDB binds each as a call of a function of ours.
namespace weir::row_plans {

/// A variable, or a record taken as a value.
struct Input {
  rows::Type type;
  /// Null for a record.
  const rows::Datum* cell = nullptr;
  std::vector<Variable> fields;
  const rows::Datum* is_absent = nullptr;

  [[nodiscard]] duckdb::Value value() const;
};

/// One place where a name was taken for an input, although it may also be a column's.
struct Mention {
  std::vector<std::string> name;
  /// In characters from 1, or 0.
  size_t position = 0;
  Scope::Conflict conflict = Scope::Conflict::error;
  /// Whether the columns of the tables before its own part of FROM count.
  bool is_lateral = false;
  /// What the scope raised, which matters unless it is a column.
  std::optional<sql::Failure> failure;
};

struct Inputs {
  std::vector<Input> values;
  std::vector<RowTable> tables;
  /// In the order of a walk of the tree.
  std::vector<Mention> mentions;

  /// Binding notes here the mentions that are columns after all, and the first that is at fault.
  std::vector<size_t> columns;
  std::optional<sql::Failure> failure;
  /// The plan is for one run, so DuckDB may fold the values into it.
  bool are_constant = false;
};

/// While it lives, `context` binds the calls below to `inputs`.
class InputsInUse {
 public:
  InputsInUse(duckdb::ClientContext& context, Inputs& inputs);
  ~InputsInUse();
  InputsInUse(const InputsInUse&) = delete;
  InputsInUse& operator=(const InputsInUse&) = delete;

 private:
  Inputs*& current_;
  Inputs* const outer_;
};

/// The numbers are places in `Inputs`.
[[nodiscard]] sql::ExpressionSlot input_call(size_t value, std::optional<size_t> mention = {});
[[nodiscard]] sql::TableSlot row_table_call(size_t table);

/// These give null for anything else.
[[nodiscard]] const Input* input_read(const duckdb::Expression& bound);
[[nodiscard]] const RowTable* row_table_read(const duckdb::LogicalGet& scan);

}  // namespace weir::row_plans
