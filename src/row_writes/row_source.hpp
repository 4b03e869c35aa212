#pragma once

#include <deque>

#include "row_writes/intake.hpp"
#include "row_writes/row_buffer.hpp"
#include "row_writes/write_tree.hpp"

namespace weir::row_writes {

/// The VALUES or the query of an INSERT. As in PostgreSQL, each item of VALUES is converted by
/// itself, and never to a type that its column's items have in common.
class RowSource {
 public:
  /// It takes its part of the tree.
  RowSource(row_plans::Machine& machine, WriteTree& tree, std::string_view text,
            row_plans::Scope& scope);

  [[nodiscard]] size_t width() const { return width_; }
  [[nodiscard]] bool has_one_row() const { return listed_count_ == 1; }
  /// Null if VALUES has only constants and variables.
  [[nodiscard]] const row_plans::Statement* query() const { return query_.get(); }

  /// Prepares to fill the intake's cells, and completes it.
  void connect(Intake& intake, row_plans::Footprint& footprint);

  /// Computes all the rows, and says how many there are.
  size_t collect();
  void fill(size_t row, Intake& intake) const;
  /// Call it after each run, also after one that failed.
  void release() {
    if (query_) collected_.clear();
  }

 private:
  struct Cell {
    enum class Kind : uint8_t { use_default, constant, variable, selected };

    Kind kind = Kind::use_default;
    bool is_literal = false;
    /// Among `types_`.
    uint32_t type = 0;
    /// In a row of the query, or among `constants_`.
    size_t column = 0;
    const rows::Datum* value = nullptr;
    /// Null if it needs none.
    const Conversion* conversion = nullptr;
  };

  Cell read_cell(sql::ExpressionSlot item, row_plans::Scope& scope, Expressions& selected);
  uint32_t number_of(const rows::Type& type);
  void connect_place(size_t place, Intake& intake);

  size_t width_ = 0;
  /// The rows of VALUES, or none.
  size_t listed_count_ = 0;
  /// Those rows' cells, or else one for each of the query's columns.
  std::vector<Cell> cells_;
  std::vector<rows::Type> types_;
  std::deque<rows::Datum> constants_;
  std::deque<Conversion> conversions_;
  /// A constant that does not convert, and so fails each run.
  const Cell* misfit_ = nullptr;

  /// With VALUES, it gives one row, of all the items that need computing.
  row_plans::StatementPointer query_;
  RowBuffer collected_;
  const row_plans::RowSink keep_ = [this](rows::RowView row) {
    collected_.add(row);
    return true;
  };
};

}  // namespace weir::row_writes
