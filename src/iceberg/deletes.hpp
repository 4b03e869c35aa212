#pragma once

#include <map>

#include "iceberg/directory.hpp"
#include "iceberg/service.hpp"
#include "lake_builder/builder.hpp"

namespace weir::iceberg {

/// The position deletes of data files, by their objects.
using Deletes = std::map<std::string, File>;

/// The configs by which the stream's records hide each other. Empty if none does.
[[nodiscard]] std::string hiding_rules(const streams::Stream& stream);

/// Whether some of the file's rows may be trimmed, erased or compacted away.
[[nodiscard]] bool has_lost_rows(const lake_builder::Built& built, const lake::File& file);

/// Finds the rows of `files` that SQL would not show if the stream ended where `built` does. It
/// stores them, unless `earlier` has the same, or they are all of a file's, which get no object.
/// Blocks.
[[nodiscard]] Result<Deletes> find_deletes(const Sources& sources, const Site& site,
                                           const streams::StreamHandle& stream,
                                           const lake_builder::Built& built,
                                           std::span<const lake::FileHandle> files,
                                           const Deletes& earlier, const Cancelled& is_cancelled);

}  // namespace weir::iceberg
