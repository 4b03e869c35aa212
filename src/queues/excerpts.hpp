#pragma once

#include "queues/messages.hpp"

namespace weir::queues {

/// Cuts each large batch of which little was acquired down to that part, as compaction might have.
/// Otherwise a member that takes one record at a time is sent the whole batch for each. Compressed
/// batches stay whole, since unpacking one costs the server more than sending it.
void cut_to_acquired(Delivery& delivery);

}  // namespace weir::queues
