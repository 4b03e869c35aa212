#pragma once

#include "journal/file_id.hpp"
#include "tier2/object_store.hpp"

/// Checks of one object from end to end, whatever refers to it. Calls block.
namespace weir::backup {

/// Checks what no extent covers in a raw object of `bytes`: a journal file's header, the checksums
/// and order of its records and the zeros between them, or a pack's table and frames.
[[nodiscard]] Status check_raw_object(tier2::ObjectStore& store, journal::FileId file,
                                      uint32_t salt, uint64_t bytes);

/// The checksum of the object's bytes from `first` up to `end`.
[[nodiscard]] Result<uint32_t> checksum_object(tier2::ObjectStore& store, const std::string& name,
                                               uint64_t first, uint64_t end);

}  // namespace weir::backup
