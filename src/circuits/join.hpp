#pragma once

#include "circuits/bag.hpp"

namespace weir::circuits {

/// Joins by equal keys and any further condition: ΔL ⋈ R + (L + ΔL) ⋈ ΔR, and the other way round.
/// It keeps both sides by key. Where a side's rows count by themselves, each knows its matches.
struct Joining {
  struct Side {
    /// When a row is given by itself.
    enum class Alone {
      never,
      if_unmatched,
      if_matched,
      /// With a further column: the weight of its matches, up to 2.
      always,
    };

    Layout layout;
    bool is_append_only = false;
    Alone alone = Alone::never;
    /// If the layout is sorted by a time, which is among the row's columns: how far the time of any
    /// match is from it, at least and at most.
    int64_t least_gap = INT64_MIN;
    int64_t greatest_gap = INT64_MAX;
    /// Rows before it can neither match nor be taken back any more.
    std::optional<Frontier> expiry;
  };

  std::array<Side, 2> sides;
  /// Otherwise it gives just the columns of the left.
  bool gives_pairs = true;
  /// Reads the columns of both rows, left first. May be null.
  Expression condition;
  Heading pair;
};

[[nodiscard]] Factory make_join(Joining joining);

/// Joins each left row to the last right row of its key that does not sort after it. A change on
/// the right is made by joining again the left rows that it may concern.
struct AsofJoining {
  /// Each is sorted by one column.
  std::array<Layout, 2> sides;
  /// A right row that ties with the left does not count.
  bool is_strict = false;
  bool keeps_unmatched = false;
  /// Of both sides' sort columns, which are then times among the rows' columns.
  std::optional<Frontier> expiry;
};

[[nodiscard]] Factory make_asof_join(AsofJoining joining);

}  // namespace weir::circuits
