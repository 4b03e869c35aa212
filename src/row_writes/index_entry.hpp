#pragma once

#include "row_writes/conversion.hpp"
#include "row_writes/violations.hpp"

namespace weir::row_writes {

/// Works out one row's entry in a secondary index at a time.
class IndexEntry {
 public:
  /// The table must outlive it.
  IndexEntry(row_plans::Machine& machine, const tables::Table& table, const tables::Index& index);

  /// Makes it the entry of `row`. False if a partial index leaves the row out.
  bool compute(rows::RowView row, ByteView row_key);
  [[nodiscard]] ByteView key() const { return key_; }
  [[nodiscard]] ByteView value() const { return value_; }
  /// Whether no other row may have the key.
  [[nodiscard]] bool is_alone() const { return is_alone_; }
  [[nodiscard]] state::SpaceId space() const { return index_->space; }

  /// Those that an entry depends on, besides the primary key.
  [[nodiscard]] std::span<const size_t> columns() const { return columns_; }
  void add_footprint(row_plans::Footprint& to) const;
  [[noreturn]] void refuse_duplicate(rows::RowView row, Occasion occasion);

 private:
  bool try_computing(rows::RowView row, ByteView row_key);
  const rows::Datum& part_of(rows::RowView row, size_t place);

  row_plans::Machine* machine_;
  const tables::Table* table_;
  const tables::Index* index_;
  /// For each part.
  std::vector<std::optional<RowFormula>> formulas_;
  std::vector<rows::Type> types_;
  std::optional<RowFormula> predicate_;
  std::vector<size_t> columns_;

  Bytes key_;
  Bytes value_;
  bool is_alone_ = false;
};

}  // namespace weir::row_writes
