#pragma once

#include <functional>
#include <map>
#include <span>

#include "iceberg/site.hpp"
#include "iceberg/table.hpp"

/// Iceberg's two kinds of Avro file.
namespace weir::iceberg {

/// The columns of a position-delete file.
constexpr int32_t delete_path_id = 2147483546;
constexpr int32_t delete_position_id = 2147483545;

/// What lets an engine skip a file, by field id. Whatever is unknown is left out.
struct Metrics {
  std::map<int32_t, int64_t> value_counts;
  std::map<int32_t, int64_t> null_counts;
  std::map<int32_t, int64_t> nan_counts;
  /// In Iceberg's binary form for a single value.
  std::map<int32_t, Bytes> lower_bounds;
  std::map<int32_t, Bytes> upper_bounds;
};
/// Gives a data file's metrics. It may block.
using Measure = std::function<Result<Metrics>(const File&)>;

/// `removed` get entries that say so, without metrics, which may hold erased values.
[[nodiscard]] Result<Bytes> encode_manifest(const Site& site, const Schema& schema,
                                            const Manifest& manifest, std::span<const File> removed,
                                            const Measure& measure);

[[nodiscard]] Bytes encode_manifest_list(const Site& site, const Snapshot& snapshot,
                                         std::span<const Manifest> manifests);

}  // namespace weir::iceberg
