#pragma once

#include "row_plans/key_values.hpp"
#include "row_plans/normal_plan.hpp"

namespace weir::row_plans {

/// Some of the sources of a join, as bits.
using SourceSet = uint64_t;

/// A condition, read as a comparison of a subject with what does not depend on it.
struct Term {
  /// The condition's place among its join's.
  size_t condition = 0;
  const BoundExpression* subject = nullptr;
  Comparison comparison = Comparison::equal;
  /// One, or those of an IN list. None if `subquery` gives them.
  std::vector<const BoundExpression*> values;
  const Subquery* subquery = nullptr;

  SourceSet subject_needs = 0;
  SourceSet value_needs = 0;
  /// Whether the values can change within a run of the statement.
  bool varies = false;

  [[nodiscard]] bool is_list() const { return values.size() != 1; }
};

/// The terms that `condition` can be read as, with only their expressions and comparisons set.
[[nodiscard]] std::vector<Term> terms_of(const BoundExpression& condition, const NormalPlan& plan);

struct OrderKey {
  ColumnId column;
  bool is_descending = false;
  /// Absent if the place of NULLs does not matter.
  std::optional<bool> are_nulls_first;
};

/// The order in which a step's rows are wanted.
struct Ordering {
  std::vector<OrderKey> keys;
  /// Only the first few will be read.
  bool is_limited = false;
  /// Lowering sets this if the rows do come in that order.
  bool is_met = false;
};

/// A term whose subject is a column of a table.
struct Restriction {
  const Term* term = nullptr;
  ColumnId column;
  /// Among the table's columns.
  size_t place = 0;
  KeyFit fit = KeyFit::none;
};

/// How to read a table.
struct IndexChoice {
  size_t index = 0;
  /// At most one is a list.
  std::vector<Restriction> equal;
  std::optional<Restriction> least;
  std::optional<Restriction> greatest;
  /// For each column of the partition key, or empty.
  std::vector<Restriction> partition_key;
  bool is_ordered = false;
  bool is_backward = false;
  /// It finds one row at most.
  bool is_single = false;
  /// What it searches for can change within a run of the statement.
  bool varies = false;
  /// Greater if it is likely to read fewer rows.
  int merit = 0;

  [[nodiscard]] bool is_search() const { return !equal.empty() || least || greatest; }
};

/// The values of `terms` are known by the time of the scan.
[[nodiscard]] IndexChoice choose_index(const duckdb::LogicalGet& scan,
                                       std::span<const Term* const> terms,
                                       const Ordering& ordering);

}  // namespace weir::row_plans
