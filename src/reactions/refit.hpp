#pragma once

#include "rows/datum.hpp"
#include "tables/transaction.hpp"

namespace weir::reactions {

[[nodiscard]] std::shared_ptr<const tables::Followup::Heading> heading_of(
    std::span<const tables::Column> columns);

/// Gives rows the columns that their table or stream has come to have. One that has been added is
/// NULL.
class Refit {
 public:
  /// Raises if a formula has converted a column since.
  Refit(const tables::Followup::Heading& from, std::span<const tables::Column> to);

  [[nodiscard]] bool changes_nothing() const { return changes_nothing_; }
  /// `cells` has whole rows, one after another. Raises if a value does not fit its new type.
  [[nodiscard]] rows::Row apply(rows::RowView cells) const;

 private:
  struct Origin {
    /// Among the old columns.
    std::optional<size_t> place;
    duckdb::LogicalType type;
  };

  const std::vector<rows::Field> from_;
  std::vector<Origin> origins_;
  bool changes_nothing_ = true;
};

}  // namespace weir::reactions
