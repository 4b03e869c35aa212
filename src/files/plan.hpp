#pragma once

#include "files/table.hpp"

namespace weir::files {

/// The stream that tables are loaded into, as it is beforehand.
struct Destination {
  enum class State { missing, inferred, declared };

  std::string name;
  State state = State::missing;
  std::vector<Column> columns;
};

struct Plan {
  /// What a stream that is missing gets, and otherwise those that can be written.
  std::vector<Column> columns;
  /// For each table.
  std::vector<std::vector<Binding>> bindings;

  friend bool operator==(const Plan&, const Plan&) = default;
};

/// Matches the tables' columns with the stream's by name, or for a table without names by place.
[[nodiscard]] Result<Plan> make_plan(std::span<const std::unique_ptr<Table>> tables,
                                     const Destination& destination, const Options& options);

}  // namespace weir::files
