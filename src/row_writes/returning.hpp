#pragma once

#include <deque>

#include "row_writes/write_tree.hpp"

namespace weir::row_writes {

/// RETURNING, as a query over tables of one row: the written row, and those that it was joined to.
class Returning {
 public:
  /// Call it for the written relation first.
  void add_table(std::string name, std::vector<rows::Field> fields);
  /// It takes its part of the tree, and completes the statement's columns.
  void compile(row_plans::Machine& machine, const row_plans::Relation& relation, WriteTree& tree,
               std::string_view text, row_plans::Scope& scope, row_plans::Statement& statement);

  /// `joined` has the rows of the other tables, with one value between each two.
  void send(rows::RowView written, rows::RowView joined, const row_plans::RowSink& sink);
  /// Starts a run.
  void begin() { is_wanted_ = true; }

 private:
  struct Table {
    std::string name;
    row_plans::RowTable table;
    rows::RowView row;
  };

  std::deque<Table> tables_;
  row_plans::StatementPointer query_;
  bool is_wanted_ = true;
};

}  // namespace weir::row_writes
