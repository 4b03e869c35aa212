#pragma once

#include "commits/log.hpp"

namespace weir::views {

/// The tables and streams at one point, and a snapshot in which every view is as of that point.
struct Moment {
  commits::View base;
  state::Snapshot derived;
};

}  // namespace weir::views
