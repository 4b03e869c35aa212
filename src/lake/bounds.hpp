#pragma once

#include "lake/checked_file.hpp"

namespace weir::lake {

/// Widens a column's bounds by those of a row group, which are in Parquet's form. The first call
/// sets them.
void widen_bounds(Statistics& statistics, const Field& column, ByteView least, ByteView greatest);

}  // namespace weir::lake
