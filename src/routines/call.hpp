#pragma once

#include "routines/activation.hpp"

/// CALL. Arguments that are plain literals, variables or `$n` never reach DuckDB.
namespace weir::routines {

class CallStatement final : public row_plans::Statement {
 public:
  CallStatement(Runtime& runtime, std::string_view text, row_plans::Scope& scope);

  uint64_t run(const row_plans::RowSink& sink) override;

  /// For each output, the argument as it was written.
  std::vector<std::string> output_arguments;

 private:
  row_plans::Callee* callee_ = nullptr;
  /// Null for those that are constant.
  std::vector<rows::ExpressionPointer> inputs_;
  rows::Row values_;
};

/// See `Library::parameter_types`.
[[nodiscard]] std::vector<std::optional<rows::Type>> call_parameter_types(
    row_plans::Machine& machine, std::string_view text,
    std::span<const std::optional<rows::Type>> declared);

}  // namespace weir::routines
