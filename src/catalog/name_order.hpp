#pragma once

#include <vector>

#include "catalog/stream.hpp"

namespace weir::catalog {

/// Sorts by tenant and name. With very many, it is several times as quick as comparing them, since
/// it seldom has to fetch a name from memory.
void sort_by_name(std::vector<StreamHandle>& streams);

}  // namespace weir::catalog
