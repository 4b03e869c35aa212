#pragma once

#include "iceberg/directory.hpp"
#include "iceberg/service.hpp"
#include "lake_builder/builder.hpp"

namespace weir::iceberg {

/// When records of the stream were last erased or compacted away.
[[nodiscard]] LogicalTime last_revision(std::span<const std::vector<streams::Revision>> revisions);

/// Gives the table the columns and the rows of `built`. It stores what the new snapshots need, but
/// neither the metadata file nor the table. Blocks.
[[nodiscard]] Status follow_stream(const Sources& sources, const Site& site,
                                   const streams::StreamHandle& stream,
                                   const lake_builder::Built& built, Table& table,
                                   const Cancelled& is_cancelled);

}  // namespace weir::iceberg
