#pragma once

#include <duckdb/common/types.hpp>
#include <memory>
#include <optional>

#include "dialect/duckdb_errors.hpp"
#include "rows/datum.hpp"

namespace weir::rows {

/// The count of units in an integer or a numeric.
[[nodiscard]] inline sql::Int128 units_of(const Datum& value) {
  return value.kind() == Datum::Kind::wide ? value.wide() : value.integer();
}

/// Quicker than assignment. `result` must hold nothing outside itself. Always true.
template <typename Value>
bool put(Datum& result, Value value) {
  std::construct_at(&result, value);
  return true;
}

/// A type of integers or numerics.
struct ExactType {
  /// Absent for any other type, and for UHUGEINT.
  [[nodiscard]] static std::optional<ExactType> of(const duckdb::LogicalType& type);

  /// As `put`, but false if the type does not hold `units`.
  [[nodiscard]] bool store(sql::Int128 units, Datum& result) const {
    if (units < least || units > greatest) return false;
    return is_wide ? put(result, units) : put(result, static_cast<int64_t>(units));
  }

  sql::Int128 least = 0;
  sql::Int128 greatest = 0;
  int scale = 0;
  bool is_wide = false;
};

/// From one exact type to another, with halves rounded away from zero.
class Rescaling {
 public:
  Rescaling(int from_scale, const ExactType& to);

  /// Whether every value of `from` is the same datum in `to`.
  [[nodiscard]] static bool is_needless(const ExactType& from, const ExactType& to);

  [[nodiscard]] bool rounds(sql::Int128 units) const { return shrinks_ && units % factor_ != 0; }
  /// As `ExactType::store`.
  [[nodiscard]] bool store(sql::Int128 units, Datum& result) const;

 private:
  ExactType to_;
  bool shrinks_;
  sql::Int128 factor_;
};

[[noreturn]] inline void raise_aggregate_overflow() {
  sql::raise(sql::refuse(sql::Condition::numeric_value_out_of_range,
                         "an aggregate is out of range; use float8"));
}

}  // namespace weir::rows
