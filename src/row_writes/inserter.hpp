#pragma once

#include "row_plans/relation.hpp"

namespace weir::row_writes {

/// Inserts rows as one statement would: with defaults, constraints, triggers and publishing.
class Inserter {
 public:
  /// `given` has the places among the relation's columns of those that a row has.
  Inserter(row_plans::Machine& machine, const row_plans::Relation& relation,
           std::vector<size_t> given);
  ~Inserter();

  void begin();
  /// The values have their columns' logical types. Limits of length and the like are checked here.
  /// False if a trigger skipped the row.
  bool add(rows::RowView values);
  void end();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::row_writes
