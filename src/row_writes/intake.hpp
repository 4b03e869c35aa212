#pragma once

#include "row_plans/relation.hpp"
#include "row_writes/conversion.hpp"

namespace weir::row_writes {

/// Takes the rows of one INSERT, for a table or a stream. A *place* counts the values that the
/// statement gives.
class Intake {
 public:
  virtual ~Intake() = default;

  /// One kind of value that is given at a place.
  struct Origin {
    rows::Type type;
    bool is_literal = false;
    /// No other kind of value, and no DEFAULT, is given there.
    bool is_alone = true;
  };

  /// While compiling: first these two for each place, and then `complete`. No conversion means that
  /// the default is to be taken instead.
  [[nodiscard]] virtual std::optional<Conversion> conversion(size_t place,
                                                             const Origin& origin) = 0;
  virtual void need_default(size_t place) = 0;
  /// `variables` has, for each place, the variable that is always its value, or null.
  virtual void complete(row_plans::Footprint& footprint,
                        std::span<const rows::Datum* const> variables) = 0;

  virtual void begin() = 0;
  [[nodiscard]] virtual const rows::Datum& default_at(size_t place) = 0;
  /// Where the next row's value goes.
  [[nodiscard]] rows::Datum& cell(size_t place) { return row_[given_[place]]; }
  /// Writes the row, and gives it as it was written. Nothing if it was skipped.
  virtual std::optional<rows::RowView> add() = 0;
  virtual void end() = 0;
  /// Call it after each run, also after one that failed.
  virtual void release() {}

  /// The first values of a written row, for RETURNING. Known after `complete`.
  std::vector<rows::Field> fields;

 protected:
  rows::Row row_;
  /// For each place, its value's in the row.
  std::vector<size_t> given_;
};

}  // namespace weir::row_writes
