#pragma once

#include <absl/container/flat_hash_set.h>

#include "row_writes/set_list.hpp"

namespace weir::row_writes {

/// ON CONFLICT.
class Upsert {
 public:
  /// It takes its part of the tree.
  Upsert(row_plans::Machine& machine, const row_plans::Relation& relation, WriteTree& tree,
         std::string_view text, row_plans::Scope& scope, bool has_one_row);

  /// Empty for DO NOTHING.
  [[nodiscard]] std::span<const size_t> updated() const {
    return set_ ? set_->columns() : std::span<const size_t>();
  }
  void complete(TableWriter& writer, row_plans::Footprint& footprint) const;

  /// Forgets the run.
  void release() {
    if (notes_rows_) touched_.clear();
  }
  /// Inserts a prepared row, or else acts on the one in its way. Gives what was written.
  std::optional<rows::RowView> add(TableWriter& writer, std::span<rows::Datum> row);

 private:
  void compile_update(row_plans::Machine& machine, const row_plans::Relation& relation,
                      WriteTree& tree, std::string_view text, row_plans::Scope& scope);

  std::vector<size_t> arbiters_;
  /// Whether the statement could come to one row twice.
  bool notes_rows_ = false;
  absl::flat_hash_set<Bytes> touched_;

  rows::Row existing_;
  rows::RowView visible_;
  row_plans::RowTable existing_table_;
  rows::Row excluded_;
  std::optional<SetList> set_;
  /// Gives the values of SET, unless WHERE fails.
  row_plans::StatementPointer query_;
  rows::Row selected_;
  const row_plans::RowSink keep_ = [this](rows::RowView row) {
    selected_.assign(row.begin(), row.end());
    return true;
  };
  rows::Row updated_;
};

}  // namespace weir::row_writes
