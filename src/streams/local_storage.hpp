#pragma once

#include <memory>

#include "streams/streams.hpp"

/// How `Options::local_storage_bytes` is shared between the journal and the cache of a remote
/// tier 2.
namespace weir::streams {

/// Makes the sizes in `options` fit each other and the disk, and puts the cache before `store` if
/// that is remote. The data directory must be locked, and own the store. Blocks.
[[nodiscard]] Status set_up_local_storage(Runtime& runtime, Disk& disk, MemoryBudget& memory,
                                          Options& options,
                                          std::shared_ptr<tier2::ObjectStore>& store);

/// What sealed journal files may take under options that have been made to fit.
[[nodiscard]] uint64_t backlog_limit_bytes(const Options& options);

/// For a server that is about to stop: writes that wait for tier 2 go ahead, and a tier 2 that is
/// down is not waited for again.
void stop_waiting_for_tier2(Streams& streams);

}  // namespace weir::streams
