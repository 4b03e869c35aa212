#pragma once

#include "row_plans/runtime.hpp"

namespace duckdb {
class BoundFunctionExpression;
}

namespace weir::row_plans {

/// One place where a user's routine is called.
class RoutineCall {
 public:
  RoutineCall(Machine& machine, tables::RoutineHandle routine, Expressions arguments)
      : machine_(machine),
        routine_(std::move(routine)),
        arguments_(std::move(arguments)),
        values_(arguments_.size()) {}

  void operator()(const RowSink& sink);

 private:
  Machine& machine_;
  tables::RoutineHandle routine_;
  Expressions arguments_;
  rows::Row values_;
  Callee* callee_ = nullptr;
};

/// Whether the function's value depends on the transaction or the session, or it waits.
[[nodiscard]] bool needs_machine(const duckdb::BoundFunctionExpression& call);

/// Compiles one such: a user's function, one of sequences, `now()` or the like. It needs no
/// `Runtime`, and its arguments are linked by `linker`.
[[nodiscard]] rows::ExpressionPointer link_call(Machine& machine,
                                                const std::vector<std::string>& search_path,
                                                const duckdb::BoundFunctionExpression& call,
                                                rows::Linker& linker);

}  // namespace weir::row_plans
