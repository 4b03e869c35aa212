#pragma once

#include "tier2/object_store.hpp"

namespace weir::tier2 {

/// Finds out, with an object that it then removes, whether a store lets this process write, read
/// and delete, and honours the conditions on which fencing rests. Blocks.
[[nodiscard]] Status probe(ObjectStore& store, uint64_t random);

}  // namespace weir::tier2
