#pragma once

#include "shard/shard.hpp"
#include "shard/sources.hpp"

/// Look-ups by the records' own timestamps, which need not rise with their offsets. Both block.
namespace weir::shard {

/// The first record whose timestamp is `least` or more.
[[nodiscard]] Result<std::optional<TimedOffset>> first_at_or_after(const Sources& sources,
                                                                   const Located& located,
                                                                   Timestamp least);

/// The first record that has the greatest timestamp.
[[nodiscard]] Result<std::optional<TimedOffset>> first_greatest(const Sources& sources,
                                                                const Located& located);

}  // namespace weir::shard
