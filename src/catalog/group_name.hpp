#pragma once

#include "base/bytes.hpp"

namespace weir::catalog {

/// A group's name is stored with each of its offsets.
constexpr size_t max_group_name_bytes = 1 * kib;

}  // namespace weir::catalog
