#pragma once

#include "row_plans/machine.hpp"

namespace weir::row_writes {

/// Turns values of one type into those of a column. By default it leaves them as they are.
class Conversion {
 public:
  Conversion() = default;
  /// `build` is given the value, and gives the outcome.
  explicit Conversion(const std::function<rows::ExpressionPointer(rows::ExpressionPointer)>& build)
      : input_(std::make_unique<rows::Datum>()), output_(build(rows::read_cell(input_.get()))) {}

  /// As on assignment. Raises 42804 if there is none.
  [[nodiscard]] static Conversion to_column(row_plans::Machine& machine, const rows::Type& from,
                                            bool is_literal, const rows::Field& column);

  /// Valid until the next call, and while `value` is.
  const rows::Datum& operator()(const rows::Datum& value) const {
    if (!output_) return value;
    *input_ = value;
    return output_->evaluate();
  }
  void operator()(rows::Datum&&) const = delete;

  /// For a constant, while compiling. It raises if text is not in the type's syntax. For any other
  /// fault it gives nothing, and that is left for each run to raise, where a routine can handle it.
  [[nodiscard]] std::optional<rows::Datum> fold(const rows::Datum& value) const;

 private:
  std::unique_ptr<rows::Datum> input_;
  rows::ExpressionPointer output_;
};

/// An expression from a table's definition, over a row of that table.
class RowFormula {
 public:
  /// With `type`, the value is assigned to that.
  RowFormula(row_plans::Machine& machine, const tables::Table& table, const std::string& text,
             const rows::Type* type = nullptr);

  /// Valid until the next call.
  const rows::Datum& evaluate(rows::RowView row) {
    for (const size_t column : columns_) cells_[column] = row[column];
    return formula_.value->evaluate();
  }

  /// Those that it reads.
  [[nodiscard]] std::span<const size_t> columns() const { return columns_; }
  [[nodiscard]] const rows::Type& type() const { return formula_.type; }
  [[nodiscard]] const row_plans::Footprint& footprint() const { return formula_.footprint; }

 private:
  rows::Row cells_;
  std::vector<size_t> columns_;
  row_plans::Formula formula_;
};

/// Whether no expression could tell the two apart. It may say no when none could.
[[nodiscard]] bool is_same(const rows::Datum& left, const rows::Datum& right);
[[nodiscard]] bool are_same(rows::RowView left, rows::RowView right,
                            std::span<const size_t> columns);

}  // namespace weir::row_writes
