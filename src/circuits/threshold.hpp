#pragma once

#include "circuits/bag.hpp"

namespace weir::circuits {

/// Shows rows until, or once, a value that only rises has passed them: a filter on `now()`, or the
/// wait for a window to close. It keeps the rows that are yet to be passed.
struct Threshold {
  /// It has no key, and is sorted by the column to compare, which is strict.
  Layout layout;
  bool admits = false;
  /// A row that equals the value has been passed.
  bool is_inclusive = false;
  bool is_append_only = false;
  /// The value: this of the time, which it reads as its only column, or else the frontier.
  Expression formula;
  Frontier frontier;
};

[[nodiscard]] Factory make_threshold(Threshold threshold);

}  // namespace weir::circuits
