#pragma once

#include "circuits/bag.hpp"

namespace weir::circuits {

/// Gives each row the times of the first and the last row of its session, as two more columns. For
/// a change it works out the sessions around it, before and after, and gives the rows that differ.
struct Sessioning {
  /// It is sorted by a time, which is among the row's columns and is finite.
  Layout layout;
  /// A row this long after the one before it starts a session.
  int64_t gap = 0;
  /// Of that time.
  std::optional<Frontier> expiry;
  /// It gives each row just once, as its session expires.
  bool waits_for_close = false;
};

[[nodiscard]] Factory make_sessions(Sessioning sessioning);

}  // namespace weir::circuits
