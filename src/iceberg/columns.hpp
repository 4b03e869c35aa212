#pragma once

#include "iceberg/manifests.hpp"
#include "lake/checked_file.hpp"

namespace weir::iceberg {

/// For `Schema::fields_json`.
[[nodiscard]] std::string fields_json(std::span<const lake::Field> columns);

/// What a manifest tells of a file in a table that has these columns.
[[nodiscard]] Metrics metrics_of(const lake::CheckedFile& file,
                                 std::span<const lake::Field> columns);

}  // namespace weir::iceberg
