#pragma once

#include <span>
#include <vector>

#include "dialect/values.hpp"
#include "row_plans/statement.hpp"

namespace weir::sql {

/// A client's arguments, as the `$n` of a statement on the row executor. Failures are raised.
class ParameterCells final : public row_plans::Scope {
 public:
  explicit ParameterCells(std::span<const Type> types);

  /// A cell keeps its address, but that of a numeric takes its type from each value.
  void assign(duckdb::ClientContext& context, std::span<const Argument> arguments);
  [[nodiscard]] const std::vector<duckdb::LogicalType>& types() const { return cell_types_; }

  std::optional<row_plans::Variable> parameter(size_t index) override;

 private:
  void assign_numeric(size_t index, const std::string& text);

  const std::vector<Type> client_types_;
  std::vector<duckdb::LogicalType> cell_types_;
  rows::Row cells_;
};

}  // namespace weir::sql
