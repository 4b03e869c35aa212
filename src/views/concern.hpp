#pragma once

#include "tables/database.hpp"

namespace weir::views {

/// Which statements have to wait for a tenant's views, under one set of definitions.
struct Concern {
  Concern(const streams::Streams& streams, const Caller& caller, tables::DefinitionsHandle all);

  const tables::DefinitionsHandle definitions;
  /// Of the views and the derived streams, as the catalog has them.
  std::vector<std::string> names;
  /// Some routine may read one of those.
  bool is_in_routines = false;
  /// Some of those have triggers, which may write anything.
  bool has_triggers = false;
  /// What a view sends to a stream or a trigger is input for the next epoch. This is the most such
  /// hand-overs that one write may take.
  size_t relay_count = 0;
};

}  // namespace weir::views
