#pragma once

#include "circuits/batches.hpp"
#include "circuits/exact_sum.hpp"

namespace weir::circuits {

/// An aggregate function that can be kept up to date without its group's rows.
struct Measure {
  enum class Kind { count, sum, average, least, greatest };

  Kind kind = Kind::count;
  /// Places among the input's columns. `count(*)` has no argument.
  std::optional<size_t> argument;
  std::optional<size_t> filter;
  bool is_distinct = false;
  duckdb::LogicalType argument_type;
  duckdb::LogicalType type;

  [[nodiscard]] bool is_extreme() const { return kind >= Kind::least; }
  [[nodiscard]] bool is_real() const {
    return !is_extreme() && type == duckdb::LogicalType::DOUBLE;
  }
  /// Whether `value` would replace `extreme`, which may be NULL.
  [[nodiscard]] bool beats(const rows::Datum& value, const rows::Datum& extreme) const;
};

/// What a measure keeps for one group, or a change of that.
struct Total {
  /// How many columns its stored form has.
  static constexpr size_t stored_width = 3;
  static void add_stored_types(const Measure& measure, Types& to);

  /// `value` is not NULL. An extreme cannot be taken back.
  void add(const Measure& measure, const rows::Datum& value, int64_t weight);
  void add(const Measure& measure, const Total& other);
  void add_exact(sql::Int128 amount) {
    if (__builtin_add_overflow(sum, amount, &sum)) wraps += amount > 0 ? 1 : -1;
  }
  /// Raises 22003 if it is out of range.
  [[nodiscard]] rows::Datum result(const Measure& measure) const;

  void store(const Measure& measure, std::span<rows::Datum> to) const;
  void load(const Measure& measure, rows::RowView from);

  int64_t count = 0;
  /// How often `sum` has passed the range of its type, upward less downward.
  int64_t wraps = 0;
  sql::Int128 sum = 0;
  rows::Datum extreme;
  std::unique_ptr<ExactSum> real_sum;
};

}  // namespace weir::circuits
