#pragma once

#include "views/ledger.hpp"

/// Watermarks. Times are in microseconds since 1970.
namespace weir::views {

/// Gives the input's lists an entry for each of `count` partitions. A new one is heard from now.
void fit_partitions(Ledger::Input& input, size_t count);

/// Moves the watermark to the least of the partitions' latest times, less the delay. Once all have
/// been read to their ends, one that has been quiet is left out, and if all have been, it moves on
/// with the clock. Quiet counts from `earliest` at most, so that downtime makes nothing late.
void advance_watermark(Ledger::Input& input, const View::Watermark& rule, bool is_caught_up,
                       int64_t earliest);

}  // namespace weir::views
