#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dialect/values.hpp"

namespace weir::sql {

/// A statement with `$n` in place of its plain values, so that one plan serves all like it.
struct Shape {
  std::string text;
  /// A number has its own type. A string has none, and takes its column's.
  std::vector<std::optional<Type>> types;
  std::vector<Argument> values;
};

/// Nothing unless `text` is one SELECT, INSERT, UPDATE or DELETE without parameters. It takes out
/// only values that a parameter replaces with no change of meaning: a whole item of VALUES, and in
/// WHERE or SET the right side of a column's comparison, assignment, sum or difference.
[[nodiscard]] std::optional<Shape> shape_of(std::string_view text);

}  // namespace weir::sql
